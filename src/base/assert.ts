/** Checks something that only a defect in drover can make false. It stays on, since going on could lose results. */
export function assert(condition: unknown, expectation: string): asserts condition {
  if (!condition) throw new Error(`internal error: expected that ${expectation}; please report this`);
}
