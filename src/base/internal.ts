/** The first argument with which drover starts itself to limit a task's memory. */
export const LIMITED_COMMAND = "--internal-limited";
