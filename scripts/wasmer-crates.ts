// @wasmer/wasi is WebAssembly built from Rust crates, whose licence files its package leaves out.
// This list is model-compiled from the package's Cargo.lock, without the crates that only run during its build or serve
// other platforms. Where a crate offers a choice of licences, it stands under the one that drover takes.

/** The release that the list describes. Another one may have other crates. */
export const WASMER_VERSION = "1.2.2";

export interface CrateGroup {
  /** An SPDX id. */
  readonly licence: string;
  /** For the licences that require the copyright holder to be named. */
  readonly holder?: string;
  /** Separated by spaces. */
  readonly crates: string;
}

export const CRATE_GROUPS: readonly CrateGroup[] = [
  {
    licence: "Apache-2.0",
    crates: "ahash cfg-if chrono enumset getrandom hashbrown iana-time-zone indexmap js-sys libc num-integer " +
      "num-traits once_cell pin-project-lite serde standback target-lexicon thiserror time wasm-bindgen " +
      "wasm-bindgen-downcast wasmer-wit-bindgen-rust bitflags",
  },
  {
    licence: "MIT",
    holder: "Wasmer, Inc. and its affiliates",
    crates: "wasmer wasmer-types wasmer-vbus wasmer-vfs wasmer-vnet wasmer-wasi wasmer-wasi-types",
  },
  { licence: "MIT", holder: "Carl Lerche", crates: "bytes slab" },
  { licence: "MIT", holder: "Tokio Contributors", crates: "tracing tracing-core" },
  { licence: "MIT", holder: "David Koloski", crates: "bytecheck ptr_meta rend rkyv" },
  { licence: "MIT", holder: "Cloudflare, Inc.", crates: "serde-wasm-bindgen" },
  { licence: "MIT", holder: "the authors of seahash", crates: "seahash" },
  { licence: "MPL-2.0", crates: "generational-arena" },
  { licence: "0BSD", holder: "Stephane Raux", crates: "enum-iterator" },
  { licence: "CC0-1.0", crates: "more-asserts" },
  { licence: "Unlicense", crates: "byteorder" },
];
