import { Refusal } from "../base/errors.ts";
import type { FrontEnd } from "../run/front-end.ts";

export function jdlFrontEnd(_path: string, _options: { name?: string; dir?: string }): FrontEnd {
  throw new Refusal("running JDL files is not supported");
}
