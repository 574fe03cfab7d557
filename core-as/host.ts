// The one call from the core to the TypeScript around it. src/engine/graph/core.ts gives the meaning of `kind`.

export declare function report(kind: i32, line: i32, textAddress: usize, textLength: i32, detail: i32): void;

export const UNKNOWN_RECORD = 0;
export const TASK_WITHOUT_ID = 1;
export const DUPLICATE_TASK = 2;
export const OPEN_QUOTE = 3;
export const BAD_EDGE = 4;
export const UNKNOWN_TASK = 5;
export const REPEATED_DONE = 6;
export const CUT_OFF = 7;
export const SHELL_OPERATOR = 8;
export const DROPPED_BACKSLASH = 9;
