// Six terms of the series for e, in two forks that share their first node.
// The total is 2.716667, of which the second fork gives 0.05.
import { tasks, workflow } from "drover";

const t = tasks(import.meta.url, {
  begin: () => 1,
  term(x: number, n: number): number {
    let term = 1;
    for (let factor = 1; factor <= n; factor++) term *= x / factor;
    return term;
  },
  sum: (terms: number[]) => terms.reduce((total, term) => total + term, 0),
});

export default workflow("series", async (g) => {
  const x = g.call(t.begin, []);
  const first = g.call(t.sum, [g.fork("first", [0, 1, 2, 3], (n) => g.call(t.term, [x, n]))]);
  const second = g.call(t.sum, [g.fork("second", [4, 5], (n) => g.call(t.term, [x, n]))]);
  const total = g.call(t.sum, [[first, second]]);
  return `${(await total).toFixed(6)} ${(await second).toFixed(6)}`;
});
