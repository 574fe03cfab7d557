// Two values feed a product and a sum, and those a quotient. The answer is 0.225702.
import { tasks, workflow } from "drover";

const t = tasks(import.meta.url, {
  sin: (x: number) => Math.sin(x),
  cos: (x: number) => Math.cos(x),
  times: (a: number, b: number) => a * b,
  plus: (a: number, b: number) => a + b,
  over: (a: number, b: number) => a / b,
});

export default workflow("diamond", async (g) => {
  const a = g.call(t.sin, [0.3]);
  const b = g.call(t.cos, [0.3]);
  const quotient = g.call(t.over, [g.call(t.times, [a, b]), g.call(t.plus, [a, b])]);
  return (await quotient).toFixed(6);
});
