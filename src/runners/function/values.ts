// Values as bytes: MessagePack, with one extension of our own for what that would lose or cannot hold.
import { Buffer } from "node:buffer";
import { addExtension, Packr } from "msgpackr/pack";
import { DroverError, Refusal } from "../../base/errors.ts";

const LARGEST_VALUE_BYTES = 1 << 30;
const DEEPEST_NESTING = 500;
const EXTENSION_TYPE = 1;

/** Stands in the arguments of a node for a value that comes later. */
export abstract class Promised {}

/** The value of a node, the position of an earlier step of the same unit, or a list of these. */
export type Input = Uint8Array | number | Input[];

export interface Codec<T, Plain> {
  encode(value: T): Plain;
  decode(plain: Plain): T;
}

class Unsendable extends DroverError {
  /** From the outside in, as in `[2].grid`. */
  path = "";
}

class Special {
  constructor(
    readonly kind: "input" | "class" | "-0" | "utf16" | "entries" | "float16",
    readonly data: unknown[] = [],
  ) {}
}

const codecsByPrototype = new Map<unknown, { name: string; codec: Codec<unknown, unknown> }>();
const codecsByName = new Map<string, Codec<unknown, unknown>>();
let currentInputs: unknown[] = [];

/** Lets instances of a class travel. Call it at the top level, so that every thread knows the name. */
export function sendable<T extends object, Plain>(
  name: string,
  kind: abstract new (...args: never[]) => T,
  codec: Codec<T, Plain>,
): void {
  codecsByPrototype.set(kind.prototype, { name, codec });
  codecsByName.set(name, codec);
}

function revive([kind, first, second]: [Special["kind"], never, never]): unknown {
  switch (kind) {
    case "input":
      return currentInputs[first];
    case "-0":
      return -0;
    case "utf16":
      return Buffer.from(first).toString("utf16le");
    case "entries":
      return Object.fromEntries(first);
    case "float16":
      return new Float16Array((first as Uint16Array).buffer);
    case "class":
      if (codecsByName.has(first)) return codecsByName.get(first)!.decode(second);
      throw new DroverError(`no class is known as '${first}' here; call sendable() in the module that has the tasks`);
  }
}

addExtension({ Class: Special, type: EXTENSION_TYPE, write: ({ kind, data }) => [kind, ...data], read: revive });
const packer = new Packr({ structuredClone: true, useBigIntExtension: true, copyBuffers: true });

/** msgpackr renames or obeys these keys. */
const AWKWARD_KEYS = ["__proto__", "toJSON", "constructor"];
const CARRIED_AS_THEY_ARE = [Date, RegExp, ArrayBuffer, Error];

/** Checks a value, and copies it into a form that the packer keeps whole. */
class SendableCopy {
  private copies: Map<object, unknown> | undefined;

  constructor(private readonly promised: Promised[] | undefined) {}

  of(value: unknown, depth: number): unknown {
    switch (typeof value) {
      case "number":
        return Object.is(value, -0) ? new Special("-0") : value;
      case "string":
        return value.isWellFormed() ? value : new Special("utf16", [Buffer.from(value, "utf16le")]);
      case "function":
      case "symbol":
        throw new Unsendable(`is a ${typeof value}, which cannot be sent`);
      case "object":
        return value && (this.copies?.get(value) ?? this.ofObject(value, depth + 1));
      default:
        return value;
    }
  }

  private within(key: string | number, value: unknown, depth: number): unknown {
    try {
      return this.of(value, depth);
    } catch (error) {
      if (error instanceof Unsendable && depth < 8) {
        error.path = (typeof key === "number" ? `[${key}]` : `.${key}`) + error.path;
      }
      throw error;
    }
  }

  private remember<T>(value: object, copy: T): T {
    (this.copies ??= new Map()).set(value, copy);
    return copy;
  }

  private ofObject(value: object, depth: number): unknown {
    if (depth > DEEPEST_NESTING) throw new Unsendable(`is nested more than ${DEEPEST_NESTING} deep`);
    const prototype = Object.getPrototypeOf(value);
    if (prototype === Array.prototype) {
      const [items, copy] = [value as unknown[], this.remember(value, new Array<unknown>())];
      for (let at = 0; at < items.length; at++) copy.push(this.within(at, items[at], depth));
      return copy;
    }
    if (prototype === Object.prototype || prototype === null) return this.ofRecord(value, depth);
    if (value instanceof Promised) {
      if (!this.promised) throw new Unsendable("is a node; await it first");
      return new Special("input", [this.promised.push(value) - 1]);
    }
    const known = codecsByPrototype.get(prototype);
    if (known) return new Special("class", [known.name, this.of(known.codec.encode(value), depth)]);
    if (prototype === Map.prototype) {
      const copy = this.remember(value, new Map());
      for (const [key, item] of value as Map<unknown, unknown>) copy.set(this.of(key, depth), this.of(item, depth));
      return copy;
    }
    if (prototype === Set.prototype) {
      const copy = this.remember(value, new Set());
      for (const item of value as Set<unknown>) copy.add(this.of(item, depth));
      return copy;
    }
    if (value instanceof Float16Array) return new Special("float16", [new Uint16Array(value.slice().buffer)]);
    if (ArrayBuffer.isView(value) || CARRIED_AS_THEY_ARE.some((kind) => value instanceof kind)) return value;
    const name = value.constructor?.name || "nameless class";
    if (value instanceof Promise) throw new Unsendable("is a Promise; await it first");
    throw new Unsendable(`is an instance of ${name}, which cannot be sent unless sendable() says how`);
  }

  private ofRecord(record: object, depth: number): unknown {
    const entries = Object.entries(record);
    if (entries.some(([key]) => AWKWARD_KEYS.includes(key) || !key.isWellFormed())) {
      return new Special("entries", [
        entries.map(([key, item]) => [this.of(key, depth), this.within(key, item, depth)]),
      ]);
    }
    const copy = this.remember<Record<string, unknown>>(record, {});
    for (const [key, item] of entries) copy[key] = this.within(key, item, depth);
    return copy;
  }
}

/** Throws Unsendable. The nodes met in the value are added to `promised`, and `decode` wants their values in turn. */
function encode(value: unknown, promised?: Promised[]): Uint8Array {
  const bytes = packer.pack(new SendableCopy(promised).of(value, 0));
  if (bytes.length > LARGEST_VALUE_BYTES) throw new Unsendable("is larger than 1 GB; pass it as a file");
  return bytes;
}

export function encodeValue(what: string, value: unknown): Uint8Array {
  try {
    return encode(value);
  } catch (error) {
    throw error instanceof Unsendable
      ? new Refusal(`${what}${error.path && ` (at ${error.path})`} ${error.message}`)
      : error;
  }
}

/** Refuses arguments that cannot be sent, and says which. */
export function encodeArguments(callee: string, args: readonly unknown[], promised?: Promised[]): Uint8Array {
  if (!Array.isArray(args)) throw new Refusal(`the arguments of ${callee} must be given as a list, as in [1, 2]`);
  try {
    return encode(args, promised);
  } catch (error) {
    if (!(error instanceof Unsendable)) throw error;
    const [, index, rest] = /^\[(\d+)\](.*)/s.exec(error.path) ?? [];
    const which = index === undefined ? "the argument list" : `argument ${Number(index) + 1}${rest && ` (at ${rest})`}`;
    throw new Refusal(`${which} of ${callee} ${error.message}`);
  }
}

export function decode(bytes: Uint8Array, inputs: readonly Input[] = [], earlier: readonly Uint8Array[] = []): unknown {
  currentInputs = inputs.map((input) => decodeInput(input, earlier));
  try {
    return packer.unpack(bytes);
  } finally {
    currentInputs = [];
  }
}

export function decodeInput(input: Input, earlier: readonly Uint8Array[] = []): unknown {
  if (Array.isArray(input)) return input.map((item) => decodeInput(item, earlier));
  return packer.unpack(typeof input === "number" ? earlier[input]! : input);
}
