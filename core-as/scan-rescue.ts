// Marks the tasks of `DONE id` lines as done, and reports every other line to the caller.
import { NONE } from "./column";
import { CUT_OFF, REPEATED_DONE, report, UNKNOWN_RECORD, UNKNOWN_TASK } from "./host";
import { line } from "./lines";
import { DONE, enter, ids, state } from "./tasks";

const DONE_KEYWORD: u32 = 0x656e6f64;

export function scanRescue(length: i32, firstLine: i32): void {
  let task = 0;
  line.open(length, firstLine);
  while (line.readLine()) {
    if (!line.readField() || line.isComment) continue;
    if (!line.fieldIs(DONE_KEYWORD) || !line.readField() || line.at < line.end) {
      report(UNKNOWN_RECORD, line.number, line.start, <i32> (line.end - line.start), 0);
      continue;
    }
    task = ids.findNear(task, line.field, line.fieldLength);
    if (!line.terminated && ids.findLonger(line.field, line.fieldLength) != NONE) {
      report(CUT_OFF, line.number, line.field, line.fieldLength, 0);
    } else if (task == NONE) report(UNKNOWN_TASK, line.number, line.field, line.fieldLength, 0);
    else if (state[task] == DONE) report(REPEATED_DONE, line.number, line.field, 0, 0);
    else enter(task, DONE);
  }
}
