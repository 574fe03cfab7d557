// Bounds that keep any text from hanging drover or overflowing its stack. All are far above real use.

export const MAX_TEXT_BYTES = 64 * 1024 * 1024;
export const MAX_TOKENS = 10_000_000;
/** Brackets, signs and selections inside one another. A run of binary operators is flat, however long. */
export const MAX_NESTING = 200;
/** Operations in progress at once, through all the attributes that refer to one another. */
export const MAX_DEPTH = 1000;
/** For evaluating one attribute. A step is one operation, or the work on a few characters of a string or pattern. */
export const MAX_STEPS = 5_000_000;
export const CHARACTERS_PER_STEP = 8;
/** The size of a regular expression once its counted repeats are written out. */
export const MAX_PATTERN_STATES = 20_000;

/** Evaluation passed one of these limits. The caller adds the name of the attribute to the message. */
export class LimitExceeded extends Error {}
