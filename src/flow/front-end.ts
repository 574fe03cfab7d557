import { Refusal } from "../base/errors.ts";
import type { FrontEnd } from "../run/front-end.ts";

export function flowFrontEnd(_path: string, _args: string[], _options: { name?: string }): FrontEnd {
  throw new Refusal("TypeScript workflows are not supported");
}
