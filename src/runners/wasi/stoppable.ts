// Neither runtime can end a thread that is busy inside WebAssembly. So a module is rewritten to count down at each
// turn of a loop and each nested call, and to ask the host at zero whether it may go on. What this needs is added
// after the module's own entries, so that no index changes.
import { Buffer } from "node:buffer";
import { Op, Reader, sized, unsigned } from "./binary.ts";

const Section = { custom: 0, type: 1, function: 3, table: 4, global: 6, export: 7, start: 8, code: 10 } as const;
const SECTION_ORDER = [1, 2, 3, 4, 5, 13, 6, 7, 8, 9, 12, 10, 11, Section.custom];
const Kind = { function: 0, table: 1, global: 3 } as const;
const Form = { group: 0x4e, finalSubtype: 0x4f, subtype: 0x50, array: 0x5e, function: 0x60 } as const;
const Added = { table: "drover:check", fuel: "drover:fuel", start: "drover:start" } as const;

const HEADER = Buffer.from("\0asm\x01\0\0\0");
const EMPTY_LIST = Uint8Array.of(0);
const TABLE_OF_ONE_FUNCTION = [0x70, 0x00, 1];
const MUTABLE_INTEGER_AT_ONE = [0x7f, 0x01, 0x41, 1, 0x0b];
const ONE_INTEGER = Uint8Array.of(1, 0x7f);
const [SUBTRACT_ONE, IF_ZERO, END] = [[0x41, 1, 0x6b], [0x45, 0x04, 0x40], 0x0b];
const CALLS_BETWEEN_CHECKS = 4096;

/** Imports "m" "f" and exports it as "f", because a table takes only functions that come out of a module. */
const RELAY = new WebAssembly.Module(
  Uint8Array.of(...HEADER, ...[1, 4, 1, 0x60, 0, 0], ...[2, 7, 1, 1, 0x6d, 1, 0x66, 0, 0], ...[7, 5, 1, 1, 0x66, 0, 0]),
);

class Sections {
  private readonly contents = new Map<number, Uint8Array>();

  /** Of the custom sections only the functions' names are kept. The others describe code that is about to move. */
  constructor(module: Uint8Array) {
    for (const reader = new Reader(module.subarray(HEADER.length)); !reader.isAtEnd;) {
      const [id, content] = [reader.byte(), reader.sized()];
      if (id !== Section.custom || nameAt(new Reader(content)) === "name") this.contents.set(id, content);
    }
  }

  read(id: number): Reader {
    return new Reader(this.contents.get(id) ?? EMPTY_LIST);
  }

  replace(id: number, pieces: Uint8Array[]): void {
    this.contents.set(id, Buffer.concat(pieces));
  }

  remove(id: number): boolean {
    return this.contents.delete(id);
  }

  /** Returns the new entry's index. */
  append(id: number, entry: number[]): number {
    const reader = this.read(id);
    const count = reader.number();
    this.replace(id, [Uint8Array.from(unsigned(count + 1)), reader.bytes.subarray(reader.at), Uint8Array.from(entry)]);
    return count;
  }

  export(name: string, kind: number, index: number): void {
    this.append(Section.export, [...sized(Buffer.from(name)), kind, ...unsigned(index)]);
  }

  join(): Uint8Array<ArrayBuffer> {
    const present = SECTION_ORDER.filter((id) => this.contents.has(id));
    return Buffer.concat([HEADER, ...present.flatMap((id) => [Uint8Array.of(id), sized(this.contents.get(id)!)])]);
  }
}

function nameAt(reader: Reader): string {
  return Buffer.from(reader.sized()).toString();
}

/** For each type, how many parameters it has if it is a function's. */
function parameterCounts(reader: Reader): number[] {
  const skipTypes = (hasFlags: boolean, count = reader.number()): number => {
    for (let left = count; left > 0; left--) {
      reader.skipType();
      if (hasFlags) reader.byte();
    }
    return count;
  };
  const counts: number[] = [];
  for (reader.number(); !reader.isAtEnd;) {
    const form = reader.byte();
    if (form === Form.group) reader.number();
    else if (form === Form.subtype || form === Form.finalSubtype) reader.skipNumbers(reader.number());
    else counts.push(skipTypes(form !== Form.function, form === Form.array ? 1 : undefined));
    if (form === Form.function) skipTypes(false);
  }
  return counts;
}

function indexOfStart(exports: Reader): number {
  exports.number();
  while (nameAt(exports) !== "_start") exports.skipNumbers(2);
  exports.byte();
  return exports.number();
}

/** Calls count down in a global. */
function callCountdown(fuel: number, callCheck: number[]): Uint8Array {
  const [get, set] = [[0x23, ...unsigned(fuel)], [0x24, ...unsigned(fuel)]];
  return Uint8Array.of(...get, ...SUBTRACT_ONE, ...set, ...get, ...IF_ZERO, ...callCheck, END);
}

/** Loops count in a local, which can stay in a register, and check at every 4,096th turn. */
function loopCountdown(local: number, callCheck: number[]): Uint8Array {
  const [get, setAndKeep, low12Bits] = [[0x20, ...unsigned(local)], [0x22, ...unsigned(local)], [
    0x41,
    0xff,
    0x1f,
    0x71,
  ]];
  return Uint8Array.of(...get, ...SUBTRACT_ONE, ...setAndKeep, ...low12Bits, ...IF_ZERO, ...callCheck, END);
}

function withCountdowns(body: Uint8Array, parameters: number, onCall: Uint8Array, callCheck: number[]): Uint8Array {
  const reader = new Reader(body);
  const [groups, groupsAt] = [reader.number(), reader.at];
  let local = parameters;
  for (let left = groups; left > 0; left--) {
    local += reader.number();
    reader.skipType();
  }
  const head = [Uint8Array.from(unsigned(groups + 1)), body.subarray(groupsAt, reader.at), ONE_INTEGER];
  const onTurn = loopCountdown(local, callCheck);
  const code: Uint8Array[] = [];
  let [copied, makesCalls] = [reader.at, false];
  while (!reader.isAtEnd) {
    const op = reader.skipInstruction();
    if (op === Op.loop) code.push(body.subarray(copied, copied = reader.at), onTurn);
    makesCalls ||= op >= Op.firstCall && op <= Op.lastCall;
  }
  return Buffer.concat([...head, ...makesCalls ? [onCall] : [], ...code, body.subarray(copied)]);
}

/** The module must be valid, export `_start`, and import nothing but its `importCount` functions. */
export function makeStoppable(module: Uint8Array, importCount: number): Uint8Array<ArrayBuffer> {
  const sections = new Sections(module);
  const table = sections.append(Section.table, TABLE_OF_ONE_FUNCTION);
  const fuel = sections.append(Section.global, MUTABLE_INTEGER_AT_ONE);
  sections.export(Added.table, Kind.table, table);
  sections.export(Added.fuel, Kind.global, fuel);
  // A start function would run before the table is filled.
  const start = sections.read(Section.start).number();
  if (sections.remove(Section.start)) sections.export(Added.start, Kind.function, start);
  const [functions, code] = [sections.read(Section.function), sections.read(Section.code)];
  const types = Array.from({ length: functions.number() }, () => functions.number());
  const parameters = parameterCounts(sections.read(Section.type));
  // `_start` takes and returns nothing, like the check.
  const checkType = types[indexOfStart(sections.read(Section.export)) - importCount]!;
  const callCheck = [0x41, 0, 0x11, ...unsigned(checkType), ...unsigned(table)];
  const onCall = callCountdown(fuel, callCheck);
  code.number();
  const bodies = types.map((type) => sized(withCountdowns(code.sized(), parameters[type]!, onCall, callCheck)));
  sections.replace(Section.code, [Uint8Array.from(unsigned(bodies.length)), ...bodies]);
  return sections.join();
}

/** Runs a module from `makeStoppable`. `check` stops it by throwing. */
export function runStoppable({ exports }: WebAssembly.Instance, check: () => void): void {
  const fuel = exports[Added.fuel] as WebAssembly.Global;
  const refuel = (): void => {
    // A module that catches what is thrown meets it again at its next step.
    fuel.value = 1;
    check();
    fuel.value = CALLS_BETWEEN_CHECKS;
  };
  (exports[Added.table] as WebAssembly.Table).set(0, new WebAssembly.Instance(RELAY, { m: { f: refuel } }).exports.f);
  for (const name of [Added.start, "_start"]) (exports[name] as (() => void) | undefined)?.();
}
