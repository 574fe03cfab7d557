// The graph grows until the answer settles: Newton's method for the square root of 2.
import { tasks, workflow } from "drover";

const t = tasks(import.meta.url, { improve: (x: number, a: number) => (x + a / x) / 2 });

export default workflow("root", async (g) => {
  let guess = g.call(t.improve, [1, 2]);
  for (let round = 0; round < 50; round++) {
    const next = g.call(t.improve, [guess, 2]);
    if (Math.abs(await next - await guess) < 1e-12) return next;
    guess = next;
  }
  throw new Error("no convergence in 50 rounds");
});
