import { expect, test } from "bun:test";
import { reachableCode } from "../../ffi/reachable-code.ts";

test("methods, getters and callbacks are found through fields and circles, and none is called", () => {
  class Part {
    callback = () => {};
    method() {}
    get trap() {
      throw new Error("called");
    }
  }
  const root = { parts: [new Part()] };
  root.parts[0].owner = root;
  const { get } = Object.getOwnPropertyDescriptor(Part.prototype, "trap");
  const found = reachableCode([root]);
  expect([Part, Part.prototype.method, get, root.parts[0].callback].filter((code) => !found.has(code))).toEqual([]);
});

test("it stops short of the end of a long chain of data", () => {
  const last = () => {};
  let chain = { last };
  for (let link = 0; link < 100_000; link++) chain = { chain };
  expect(reachableCode([chain]).has(last)).toBe(false);
});
