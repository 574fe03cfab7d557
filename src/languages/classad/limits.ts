// Bounds that keep any text from hanging drover or overflowing its stack. All are far above real use.

export const MAX_TEXT_BYTES = 64 * 1024 * 1024;
export const MAX_TOKENS = 10_000_000;
/** Brackets, signs and selections inside one another. A run of binary operators is flat, however long. */
export const MAX_NESTING = 200;
/** Operations in progress at once, through all the attributes that refer to one another. */
export const MAX_DEPTH = 1000;
/** For one attribute. A step is an operation, a move of a regular expression, or a few characters of a string. */
export const MAX_STEPS = 5_000_000;
export const CHARACTERS_PER_STEP = 8;
/** The size of a regular expression once its counted repeats are written out. */
export const MAX_PATTERN_STATES = 20_000;

/** Evaluation was given up. The caller knows which attribute to blame. */
export class LimitExceeded extends Error {}
