import process from "node:process";

export const RUNS = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) };

/** A disk on which every file has these bytes. */
export function diskHolding(bytes) {
  const read = (buffer, offset) => offset < bytes.length ? bytes.copy(buffer, 0, offset) : 0;
  return { openToRead: () => ({ size: () => bytes.length, read, close() {} }) };
}
