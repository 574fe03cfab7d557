/** The first argument with which a job on a site runs functions of a workflow. */
export const UNIT_COMMAND = "--internal-unit";
/** A user's program ends when it has nothing left to do, and not when the command that started it returns. */
export const ending = { isLeftToProgram: false };
