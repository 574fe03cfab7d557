// A module that does what its arguments say, in order. Most actions take one value.
import { args, CREATE, open, READ, readAll, REPLACE, variable, write } from "../../../examples/wasi/system";
import * as wasi from "../../../examples/wasi/wasi_snapshot_preview1";

const APPEND = 1;
const scratch = memory.data(128, 16);

function branches(depth: i32): i32 {
  return depth < 2 ? depth : branches(depth - 1) ^ branches(depth - 2) * 3;
}

/** Uses instructions with every shape of operand that AssemblyScript has. */
function mix(seed: i32): f64 {
  let lanes = i32x4(3, 3, 3, 3);
  for (let turn = 0; turn < seed; turn++) {
    v128.store(scratch, i32x4.replace_lane(lanes, 3, turn));
    lanes = i32x4.add(v128.load_lane<i32>(scratch, lanes, 3), i32x4.shuffle(lanes, v128.load(scratch), 3, 7, 1, 0));
    memory.copy(scratch + 16, scratch, turn & 3);
  }
  return <f64> (<f32> i32x4.extract_lane(lanes, 1) * 0.5) + 0.25;
}

export function _start(): void {
  const words = args();
  let fd = 1;
  for (let at = 1; at < words.length; at += 2) {
    const action = words[at];
    const value = at + 1 < words.length ? words[at + 1] : "";
    const number = I32.parseInt(value);
    if (action == "say") write(fd, `${value}\n`);
    else if (action == "env") write(fd, `${value}=${variable(value)}\n`);
    else if (action == "cat") write(fd, readAll(value == "-" ? 0 : open(value, READ)));
    else if (action == "fd") fd = number;
    else if (action == "pipe") fd = I32.parseInt(variable(value));
    else if (action == "replace") fd = open(value, REPLACE);
    else if (action == "update") fd = open(value, CREATE);
    else if (action == "append") fd = open(value, CREATE, APPEND);
    else if (action == "seek") wasi.fd_seek(fd, number, 0, scratch);
    else if (action == "size") wasi.fd_filestat_set_size(fd, number);
    else if (action == "mix") write(fd, `${mix(number)}\n`);
    else if (action == "exit") wasi.proc_exit(number);
    else if (action == "branch") wasi.proc_exit(branches(number));
    else if (action == "stray") wasi.fd_write(1, -16, 1, scratch);
    else if (action == "load") wasi.proc_exit(load<i32>(number));
    else if (action == "spin") { while (true) continue; }
    else if (action == "megabytes") {
      const megabyte = "x".repeat(1 << 20);
      for (let count = 0; count < number; count++) write(fd, megabyte);
    } else if (action == "sleep") {
      memory.fill(scratch, 0, 48);
      store<i64>(scratch + 24, <i64> number * 1_000_000);
      wasi.poll_oneoff(scratch, scratch + 48, 1, scratch + 96);
    } else unreachable();
  }
}
