import { workflow } from "drover";

export default workflow("count", (g) => {
  const files = { "count.wasm": "count.wasm", "text": "flock.txt" };
  return g.sh(["./count.wasm", "sheep", "text", "result"], { files }).file("result").text();
});
