/** The first argument with which a job on a site runs functions of a workflow. */
export const UNIT_COMMAND = "--internal-unit";
/** The argument with which a rank starts a process for the functions of a workflow. */
export const FUNCTIONS_COMMAND = "--internal-functions";
/** Set when drover runs a user's own program, which may still have timers or handles. drover then does not exit for it. */
export const ending = { isLeftToProgram: false };
