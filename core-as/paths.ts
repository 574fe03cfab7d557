// Numbers the paths that tasks read and write, and the folders above them. The host gives each in its shortest form.
import { Column, List, NONE } from "./column";
import { inbox } from "./mailbox";
import { NameTable } from "./names";

const SLASH: u8 = 47;
const DOT: u8 = 46;
const CURRENT_FOLDER = memory.data<u8>([DOT, 0, 0, 0, 0, 0, 0, 0]);

const paths = new NameTable();
const folder = new Column<i32>();
const joined = new List<u8>();

/** The number of the path in the inbox. */
export function addPath(length: i32): i32 {
  let start = inbox.address;
  let known = paths.count;
  const added = paths.intern(start, length);
  for (let path = added; path == known;) {
    folder.reserve(path + 1);
    folder[path] = NONE;
    if (length == 1 && (load<u8>(start) == SLASH || load<u8>(start) == DOT)) break;
    do length--; while (length >= 0 && load<u8>(start + length) != SLASH);
    if (length < 0) start = CURRENT_FOLDER;
    length = max(length, 1);
    known = paths.count;
    const above = paths.intern(start, length);
    folder[path] = above;
    path = above;
  }
  return added;
}

/** NONE for `/` and `.`. */
export function folderOfPath(path: i32): i32 {
  return folder[path];
}

/** Joins the paths whose numbers are in the inbox, with a NUL between each two. Returns the length of that text. */
export function joinPaths(inboxLength: i32): i32 {
  joined.length = 0;
  for (let at = 0; at < inboxLength; at += 4) {
    const path = load<i32>(inbox.address + at), length = paths.lengthOf(path);
    joined.reserve(joined.length + length);
    memory.copy(joined.address + joined.length, paths.addressOf(path), length);
    joined.length += length;
    joined.push(0);
  }
  return joined.length - 1;
}

export function joinedPathsAddress(): usize {
  return joined.address;
}
