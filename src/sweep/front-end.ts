import type { FrontEnd } from "../run/front-end.ts";

/** Undefined if the file is a DAG. */
export function commandListFrontEnd(_path: string, _options: { name?: string }): FrontEnd | undefined {
  return undefined;
}
