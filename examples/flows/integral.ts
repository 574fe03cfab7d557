// The trapezoid rule for sin x over [0, π], one branch for each stretch. The answer is 2.
//
//   drover run integral.ts -- STEPS BRANCHES
import { tasks, workflow } from "drover";

const t = tasks(import.meta.url, {
  trapezoid(from: number, to: number, steps: number): number {
    const width = (to - from) / steps;
    let sum = (Math.sin(from) + Math.sin(to)) / 2;
    for (let step = 1; step < steps; step++) sum += Math.sin(from + step * width);
    return sum * width;
  },
  sum: (parts: number[]) => parts.reduce((total, part) => total + part, 0),
});

export default workflow("integral", async (g, [steps = "1000000", branches = "4"]) => {
  const [from, to, count] = [0, Math.PI, Number(branches)];
  const edge = (index: number) => from + (to - from) * index / count;
  const parts = g.fork(
    "stretches",
    Array(count).keys(),
    (index) => g.call(t.trapezoid, [edge(index), edge(index + 1), Math.ceil(Number(steps) / count)]),
  );
  return (await g.call(t.sum, [parts])).toFixed(6);
});
