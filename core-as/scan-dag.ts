// Turns DAG lines into tasks and edges. Command text is split into words here, then handed back to the caller.
import { List, NONE } from "./column";
import { addEdge, reserveEdges } from "./edges";
import {
  BAD_EDGE,
  DROPPED_BACKSLASH,
  DUPLICATE_TASK,
  OPEN_QUOTE,
  report,
  SHELL_OPERATOR,
  TASK_WITHOUT_ID,
  UNKNOWN_RECORD,
  UNKNOWN_TASK,
} from "./host";
import { isBlank, line } from "./lines";
import { outbox } from "./mailbox";
import { NameTable } from "./names";
import { declareTask, ids, reserveTasks, sourceLine } from "./tasks";

const TASK: u32 = 0x6b736174;
const EDGE: u32 = 0x65676465;
const RECORD_MARK: u16 = 0x4023; // "#@"
const BACKSLASH: u8 = 92;
const DASH: u8 = 45;
const EQUALS: u8 = 61;
const SINGLE_QUOTE: u8 = 39;
const DOUBLE_QUOTE: u8 = 34;
const AMPERSAND: u8 = 38;
/** One more than the caller prints, so that it can say that there are more. */
const MOST_WARNINGS = 11;
/** The only task option that takes no value. */
const RESTARTABLE_OPTION = String.UTF8.encode("--restartable", true);

/** For each task of this chunk: its record id, then its options and command as NUL-terminated words. */
const text = new List<u8>();
/** From a `#@` line, for the next task. */
const recordId = new List<u8>();

/** Once an edge names a task not yet declared, it and all later ones wait here, so that they keep their order. */
const earlyNames = new NameTable();
const earlyEdges = new List<i32>();
let lastParent = 0;
let lastChild = 0;
let warningCount = 0;
let lastWarnedLine = 0;

/** 1 for the bytes that `copyWord` must look at. One lookup lets all others pass. */
const SPECIAL_BYTES = memory.data(256);
const SPECIAL_TEXT = " \t\r\\'\"<>|&";
for (let at = 0; at < SPECIAL_TEXT.length; at++) store<u8>(SPECIAL_BYTES + SPECIAL_TEXT.charCodeAt(at), 1);

function append(list: List<u8>, start: usize, length: i32): void {
  list.reserve(list.length + length);
  memory.copy(list.address + list.length, start, length);
  list.length += length;
}

function reportLine(kind: i32): void {
  report(kind, line.number, line.start, <i32> (line.end - line.start), 0);
}

/** Reports the first likely slip of a line, with the text from the start of its word. */
function warn(kind: i32, byte: u8): void {
  if (warningCount == MOST_WARNINGS || lastWarnedLine == line.number) return;
  warningCount++;
  lastWarnedLine = line.number;
  report(kind, line.number, line.at, <i32> (line.end - line.at), byte);
}

/** Whether a backslash before this byte was probably meant to reach the program, as in `\t` or `'\.'`. */
function isNeedlessEscape(byte: u8, quote: u8): bool {
  if (quote == 0) return <u32> ((byte | 32) - 97) < 26 || <u32> (byte - 48) < 10;
  if (byte == BACKSLASH || byte == SINGLE_QUOTE || byte == DOUBLE_QUOTE) return false;
  // Between double quotes a shell would drop the backslash of \$ and \` too.
  return quote == SINGLE_QUOTE || (byte != 36 && byte != 96);
}

/** Appends the next word to the text, which has room for it. */
function copyWord(): void {
  let at = line.at;
  let out = text.address + text.length;
  const end = line.end;
  let quote: u8 = 0;
  for (; at < end; at++) {
    const byte = load<u8>(at);
    if (load<u8>(SPECIAL_BYTES + byte) == 0) store<u8>(out++, byte);
    else if (byte == BACKSLASH) {
      if (at + 1 < end && isNeedlessEscape(load<u8>(++at), quote)) warn(DROPPED_BACKSLASH, load<u8>(at));
      store<u8>(out++, load<u8>(at));
    } else if (byte == quote) quote = 0;
    else if (quote != 0) store<u8>(out++, byte);
    else if (byte == DOUBLE_QUOTE || byte == SINGLE_QUOTE) quote = byte;
    else if (isBlank(byte)) break;
    else {
      // A single & is common in URLs.
      if (byte != AMPERSAND || load<u8>(at + 1) == AMPERSAND) warn(SHELL_OPERATOR, byte);
      store<u8>(out++, byte);
    }
  }
  if (quote != 0) report(OPEN_QUOTE, line.number, line.at, <i32> (end - line.at), quote);
  store<u8>(out++, 0);
  while (at < end && isBlank(load<u8>(at))) at++;
  line.at = at;
  text.length = <i32> (out - text.address);
}

function takesValue(word: i32): bool {
  if (memory.compare(text.address + word, changetype<usize>(RESTARTABLE_OPTION), text.length - word) == 0) return false;
  for (let at = word; at < text.length; at++) if (text[at] == EQUALS) return false;
  return true;
}

function scanTask(): void {
  if (!line.readField()) return reportLine(TASK_WITHOUT_ID);
  const task = declareTask(line.field, line.fieldLength);
  if (task == NONE) {
    const earlier = ids.find(line.field, line.fieldLength);
    return report(DUPLICATE_TASK, line.number, line.field, line.fieldLength, sourceLine[earlier]);
  }
  sourceLine[task] = line.number;
  outbox.push(text.length);
  if (recordId.length > 0) append(text, recordId.address, recordId.length);
  recordId.length = 0;
  outbox.push(text.length);
  text.reserve(text.length + <i32> (line.end - line.at) + 1);
  let command = text.length;
  while (line.at < line.end) {
    copyWord();
    if (text[command] != DASH) break;
    if (takesValue(command) && line.at < line.end) copyWord();
    command = text.length;
  }
  outbox.push(command);
  while (line.at < line.end) copyWord();
}

/** Stands for a task as its number, or for a name not yet declared as a negative number. */
function earlyReference(task: i32, start: usize, length: i32): i32 {
  return task != NONE ? task : -1 - earlyNames.intern(start, length);
}

function scanEdge(): void {
  line.readField();
  const parentStart = line.field;
  const parentLength = line.fieldLength;
  if (!line.readField() || line.at < line.end) return reportLine(BAD_EDGE);
  lastParent = ids.findNear(lastParent, parentStart, parentLength);
  lastChild = ids.findNear(lastChild, line.field, line.fieldLength);
  if (lastParent != NONE && lastChild != NONE && earlyEdges.length == 0) {
    return addEdge(lastParent, lastChild, line.number);
  }
  earlyEdges.push(earlyReference(lastParent, parentStart, parentLength));
  earlyEdges.push(earlyReference(lastChild, line.field, line.fieldLength));
  earlyEdges.push(line.number);
}

/** `#@ number transformation id`. With fewer fields it is a plain comment. */
function scanComment(): void {
  if (line.fieldLength != 2 || load<u16>(line.field) != RECORD_MARK || !line.readField()) return;
  const start = line.field;
  const length = line.fieldLength;
  if (!line.readField() || !line.readField()) return;
  recordId.length = 0;
  append(recordId, start, length);
}

/** Reserves for the worst case, so that no array is copied as it grows. Untouched pages use no memory. */
export function expectDag(tasks: i32, edges: i32, idBytes: i32): void {
  reserveTasks(tasks);
  reserveEdges(edges);
  ids.bytes.reserve(idBytes);
}

/** Lists three text offsets for each task (record id, options, command), then the text's length. */
export function scanDag(length: i32, firstLine: i32): i32 {
  outbox.length = 0;
  text.length = 0;
  line.open(length, firstLine);
  while (line.readLine()) {
    if (!line.readField()) continue;
    if (line.fieldIs(TASK)) scanTask();
    else if (line.fieldIs(EDGE)) scanEdge();
    else if (line.isComment) scanComment();
    else reportLine(UNKNOWN_RECORD);
  }
  outbox.push(text.length);
  return outbox.length;
}

export function textAddress(): usize {
  return text.address;
}

export function linesScanned(): i32 {
  return line.number;
}

export function earlyEdgeCount(): i32 {
  return earlyEdges.length / 3;
}

function resolveEarly(reference: i32, lineNumber: i32): i32 {
  if (reference >= 0) return reference;
  const start = earlyNames.addressOf(-1 - reference);
  const length = earlyNames.lengthOf(-1 - reference);
  const task = ids.find(start, length);
  if (task == NONE) report(UNKNOWN_TASK, lineNumber, start, length, 0);
  return task;
}

export function finishDag(): void {
  for (let at = 0; at < earlyEdges.length; at += 3) {
    const parent = resolveEarly(earlyEdges[at], earlyEdges[at + 2]);
    const child = resolveEarly(earlyEdges[at + 1], earlyEdges[at + 2]);
    if (parent != NONE && child != NONE) addEdge(parent, child, earlyEdges[at + 2]);
  }
  earlyEdges.length = 0;
}
