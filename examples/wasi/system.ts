// Arguments, variables and files for an AssemblyScript program. C and Rust get these from their standard libraries.
import * as wasi from "./wasi_snapshot_preview1";

export const READ = 0;
export const CREATE = 1;
export const REPLACE = 9;

const READ_RIGHTS: i64 = 0x26;
const ALL_RIGHTS: i64 = 0x1fffffff;
const result = memory.data(8);
const piece = memory.data(8);

function strings(areVariables: bool): string[] {
  if (areVariables) wasi.environ_sizes_get(result, result + 4);
  else wasi.args_sizes_get(result, result + 4);
  const size = load<u32>(result + 4);
  const addresses = heap.alloc(4 * load<u32>(result));
  const text = heap.alloc(size);
  if (areVariables) wasi.environ_get(addresses, text);
  else wasi.args_get(addresses, text);
  return String.UTF8.decodeUnsafe(text, size).split("\0").slice(0, -1);
}

export function args(): string[] {
  return strings(false);
}

export function variable(name: string): string {
  const all = strings(true);
  for (let at = 0; at < all.length; at++) if (all[at].startsWith(`${name}=`)) return all[at].slice(name.length + 1);
  return "";
}

export function write(fd: i32, text: string): void {
  const bytes = String.UTF8.encode(text);
  store<usize>(piece, changetype<usize>(bytes));
  store<u32>(piece + 4, bytes.byteLength);
  if (wasi.fd_write(fd, piece, 1, result) != 0) fail(`cannot write to ${fd}`);
}

export function fail(message: string): void {
  write(2, `${message}\n`);
  wasi.proc_exit(2);
}

export function open(path: string, how: i32, flags: i32 = 0): i32 {
  // The working folder is the last of the folders that are open from the start.
  let folder = 3;
  while (wasi.fd_prestat_get(folder + 1, result) == 0) folder++;
  const name = String.UTF8.encode(path.startsWith("/") ? path.slice(1) : path);
  const rights = how == READ ? READ_RIGHTS : ALL_RIGHTS;
  if (wasi.path_open(folder, 1, changetype<usize>(name), name.byteLength, how, rights, 0, flags, result) != 0) {
    fail(`cannot open ${path}`);
  }
  return load<i32>(result);
}

export function readAll(fd: i32): string {
  let text = heap.alloc(0);
  let size = 0;
  do {
    text = heap.realloc(text, 2 * size + 4096);
    store<usize>(piece, text + size);
    store<u32>(piece + 4, size + 4096);
    if (wasi.fd_read(fd, piece, 1, result) != 0) fail(`cannot read from ${fd}`);
    size += load<i32>(result);
  } while (load<i32>(result) > 0);
  return String.UTF8.decodeUnsafe(text, size);
}
