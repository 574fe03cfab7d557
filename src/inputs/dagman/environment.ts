// Which of the user's variables an HTCondor job sees.

/** HTCondor passes none of these without `getenv`. But its machines provide the first few, and the rest confine a task. */
const ALWAYS_PASSED =
  /^(PATH|HOME|USER|LOGNAME|TMPDIR|PWD|PMC_\w+|OMP_NUM_THREADS|\w+_VISIBLE_DEVICES|ZE_AFFINITY_MASK)$/;

function matcherOf(patterns: readonly string[]): (name: string) => boolean {
  const sources = patterns.map((pattern) => pattern.split(/\*+/).map((part) => part.replace(/\W/g, "\\$&")).join(".*"));
  const expression = new RegExp(`^(?:${sources.join("|")})$`, "i");
  return (name) => expression.test(name);
}

/** `getenv` is a list of names and patterns, of which those after ! are left out. */
export function passedVariables(all: Readonly<Record<string, string>>, getenv = ""): Record<string, string> {
  const patterns = getenv.match(/[^\s,;"]+/g) ?? [];
  const wanted = patterns.filter((pattern) => !pattern.startsWith("!"));
  const isWanted = matcherOf(patterns.length > 0 && wanted.length === 0 ? ["*"] : wanted);
  const isBarred = matcherOf(patterns.flatMap((pattern) => pattern.startsWith("!") ? pattern.slice(1) : []));
  return Object.fromEntries(
    Object.entries(all).filter(([name]) => (isWanted(name) || ALWAYS_PASSED.test(name)) && !isBarred(name)),
  );
}
