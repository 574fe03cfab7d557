// The work of `drover eval`.
import { recordOf, toJson } from "../classad/data.ts";
import { Evaluator } from "../classad/evaluator.ts";
import { isFunction } from "../classad/functions.ts";
import { LimitExceeded } from "../classad/limits.ts";
import { parseExpression } from "../classad/parser.ts";
import { printExpression } from "../classad/printer.ts";
import { located, SourceText } from "../classad/source.ts";
import { ERROR, type Expression, literal, Scope } from "../classad/syntax.ts";
import { typeName } from "../classad/value.ts";
import { unknownFunction } from "./loading.ts";
import type { MatchCandidate } from "./match.ts";
import { siteScope } from "./site.ts";

export interface Evaluated {
  readonly type: string;
  /** The value in ClassAd notation. */
  readonly text: string;
  /** `{"type": …, "value": …}` as finished text, because JSON.stringify cannot print 64-bit integers. */
  readonly json: string;
  readonly warnings: readonly string[];
}

/** Refuses bad syntax. With a site, `other.` and plain names read its attributes. */
export function evaluateText(text: string, site?: MatchCandidate): Evaluated {
  const warnings: string[] = [];
  const expression = parseExpression(new SourceText("expression", text), {
    called: (call) => isFunction(call.key) || warnings.push(located(call, unknownFunction(call))),
  });
  let value: Expression = literal(expression, ERROR);
  try {
    const evaluator = new Evaluator({ site: site && siteScope(site.attributes) });
    value = evaluator.expand({ expression, scope: new Scope(recordOf({})) });
  } catch (error) {
    if (!(error instanceof LimitExceeded)) throw error;
    warnings.push(located(expression, `this ${error.message}, so it gives error`));
  }
  const type = value.kind === "literal" ? typeName(value.value) : value.kind;
  return { type, text: printExpression(value), json: `{"type": "${type}", "value": ${toJson(value)}}`, warnings };
}
