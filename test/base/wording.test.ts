import { expect, test } from "bun:test";
import { describeCycle, someOf } from "../../src/base/wording.ts";

test("a long list shows three examples, and counts the rest with separators", () => {
  expect(someOf(["a", "b", "c"])).toBe("a, b, c");
  expect(someOf(["a", "b", "c", "d"])).toBe("a, b, c and 1 more");
  expect(someOf(["a", "b", "c"], 200_000)).toBe("a, b, c and 199,997 more");
});

test("a cycle ends where it began, however long it is", () => {
  expect(describeCycle(["a", "b"], String)).toBe("a -> b -> a");
  expect(describeCycle([...Array(2000).keys()], String)).toEndWith("18 -> 19 -> (1,980 more) -> 0");
});
