// Loads an MPI library and works out which of the three binary interfaces it has.
import { Buffer } from "node:buffer";
import { lastErrno, SystemError } from "./errno.ts";
import type { NativeFunction } from "./native.ts";
import { cString, runtime } from "./runtime.ts";

// Before glibc 2.34 these are not in libc itself.
const dl = runtime.open("libdl.so.2", {
  dlopen: { args: ["bytes", "int"], returns: "word" },
  dlsym: { args: ["word", "bytes"], returns: "word" },
  dlerror: { args: [], returns: "word" },
});
const libc = runtime.open("libc.so.6", {
  getenv: { args: ["bytes"], returns: "word" },
  setenv: { args: ["bytes", "bytes", "int"], returns: "int" },
  unsetenv: { args: ["bytes"], returns: "int" },
});

export const MPI_SUCCESS = 0;
const RTLD_LAZY = 1;
const RTLD_GLOBAL = 0x100;
const MAX_LIBRARY_VERSION_STRING = 8192;

// Handles are 32-bit integers in one interface and addresses in the others. Either travels in one register.
const SIGNATURES = {
  MPI_Init_thread: { args: ["bytes", "bytes", "int", "bytes"], returns: "int" },
  MPI_Finalize: { args: [], returns: "int" },
  MPI_Comm_rank: { args: ["word", "bytes"], returns: "int" },
  MPI_Comm_size: { args: ["word", "bytes"], returns: "int" },
  MPI_Comm_set_errhandler: { args: ["word", "word"], returns: "int" },
  MPI_Isend: { args: ["bytes", "int", "word", "int", "int", "word", "bytes"], returns: "int" },
  MPI_Irecv: { args: ["bytes", "int", "word", "int", "int", "word", "bytes"], returns: "int" },
  MPI_Iprobe: { args: ["int", "int", "word", "bytes", "bytes"], returns: "int" },
  MPI_Get_count: { args: ["bytes", "word", "bytes"], returns: "int" },
  MPI_Test: { args: ["bytes", "bytes", "bytes"], returns: "int" },
  MPI_Error_string: { args: ["int", "bytes", "bytes"], returns: "int" },
  MPI_Get_library_version: { args: ["bytes", "bytes"], returns: "int" },
} as const;

export interface MpiAbi {
  readonly name: "MPICH" | "Open MPI" | "standard";
  readonly commWorld: number;
  readonly byte: number;
  readonly errorsReturn: number;
  readonly anySource: number;
  readonly threadFunneled: number;
  /** Where MPI_SOURCE is in an MPI_Status, counted in ints. */
  readonly sourceIndex: number;
}

export interface MpiLibrary {
  readonly path: string;
  readonly version: string;
  readonly abi: MpiAbi;
  readonly calls: Record<keyof typeof SIGNATURES, NativeFunction>;
}

const MPICH_ABI: MpiAbi = {
  name: "MPICH",
  commWorld: 0x44000000,
  byte: 0x4c00010d,
  errorsReturn: 0x54000001,
  anySource: -2,
  threadFunneled: 1,
  sourceIndex: 2,
};

const STANDARD_ABI: MpiAbi = {
  name: "standard",
  commWorld: 0x101,
  byte: 0x247,
  errorsReturn: 0x143,
  anySource: -1,
  threadFunneled: 1024,
  sourceIndex: 0,
};

/** These share MPICH's binary interface. Not all of them name MPICH in their version. */
const MPICH_FAMILY = /MPICH|MVAPICH|Intel\(R\) MPI|HMPT/;

function hasStandardAbi(path: string): boolean {
  const signature = { args: ["bytes", "bytes"], returns: "int" } as const;
  const major = new Int32Array(1);
  const result = runtime.open(path, { MPI_Abi_get_version: signature }).MPI_Abi_get_version(major, new Int32Array(1));
  return result === MPI_SUCCESS && major[0] === 1;
}

function abiOf(path: string, version: string, symbol: (name: string) => number): MpiAbi {
  // An MPI 5 library with an interface of its own has this function too, and answers -1.
  if (symbol("MPI_Abi_get_version") && hasStandardAbi(path)) return STANDARD_ABI;
  if (symbol("ompi_mpi_comm_world")) {
    return {
      name: "Open MPI",
      commWorld: symbol("ompi_mpi_comm_world"),
      byte: symbol("ompi_mpi_byte"),
      errorsReturn: symbol("ompi_mpi_errors_return"),
      anySource: -1,
      threadFunneled: 1,
      sourceIndex: 0,
    };
  }
  if (MPICH_FAMILY.test(version) && !path.includes("libmpi_abi")) return MPICH_ABI;
  throw new Error(`${path}: ${version} has a binary interface that drover does not know`);
}

/** Throws the loader's own words if the file cannot be loaded. Nothing is initialised yet. */
export function loadMpiLibrary(path: string): MpiLibrary {
  const handle = dl.dlopen(cString(path), RTLD_LAZY);
  if (handle === 0) throw new Error(runtime.readString(dl.dlerror()));
  const symbol = (name: string): number => dl.dlsym(handle, cString(name));
  const missing = Object.keys(SIGNATURES).find((name) => !symbol(name));
  if (missing) throw new Error(`${path}: not an MPI 3 library, as it has no ${missing}`);

  const calls = runtime.open(path, SIGNATURES);
  const text = Buffer.alloc(MAX_LIBRARY_VERSION_STRING);
  const result = calls.MPI_Get_library_version(text, new Int32Array(1));
  if (result !== MPI_SUCCESS) throw new Error(`${path}: MPI_Get_library_version returned ${result}`);
  const version = text.toString().split(/[\0\n,]/, 1)[0]!.replace(/\s+/g, " ").replace(/ Version ?:/, "").trim();
  return { path, version, abi: abiOf(path, version, symbol), calls };
}

/** Open MPI's plug-ins expect to find the library's symbols without naming it. */
export function exposeSymbols(library: MpiLibrary): void {
  if (dl.dlopen(cString(library.path), RTLD_LAZY | RTLD_GLOBAL) === 0) {
    throw new Error(runtime.readString(dl.dlerror()));
  }
}

function setNativeVariable(name: string, value: string | undefined): void {
  const result = value === undefined ? libc.unsetenv(cString(name)) : libc.setenv(cString(name), cString(value), 1);
  if (result !== 0) throw new SystemError(lastErrno());
}

/** Native code sees these variables while `action` runs, and the earlier values afterwards. */
export function withNativeVariables<T>(variables: Record<string, string>, action: () => T): T {
  const earlier = Object.keys(variables).map((name) => {
    const address = libc.getenv(cString(name));
    return [name, address === 0 ? undefined : runtime.readString(address)] as const;
  });
  try {
    for (const [name, value] of Object.entries(variables)) setNativeVariable(name, value);
    return action();
  } finally {
    for (const [name, value] of earlier) setNativeVariable(name, value);
  }
}
