// The ClassAd expressions of a submit file.
import { Refusal } from "../../../base/errors.ts";
import { type Data, recordOf } from "../../../languages/classad/data.ts";
import { Evaluator } from "../../../languages/classad/evaluator.ts";
import { isFunction } from "../../../languages/classad/functions.ts";
import { LimitExceeded } from "../../../languages/classad/limits.ts";
import { parseExpression } from "../../../languages/classad/parser.ts";
import { SourceText } from "../../../languages/classad/source.ts";
import { Scope, type Value } from "../../../languages/classad/syntax.ts";
import { isNumber } from "../../../languages/classad/value.ts";
import { quoted } from "../../problems.ts";
import { type FileLine, refuse } from "../sources.ts";

/** Gives the ClassAd text of an attribute, by its name in lower case. */
export type AttributeSource = (key: string) => string | undefined;

/** Only the attributes that the expression needs are parsed, so one that merely concerns a pool does no harm. */
export function evaluate(text: string, place: FileLine, attributeOf: AttributeSource = () => undefined): Value {
  try {
    const attributes = new Map<string, Data>(), pending = [text];
    for (const each of pending) {
      for (const key of each.toLowerCase().match(/[a-z_]\w*/g) ?? []) {
        const found = attributes.has(key) ? undefined : attributeOf(key);
        if (found === undefined) continue;
        attributes.set(key, { $expression: found });
        pending.push(found);
      }
    }
    const expression = parseExpression(new SourceText("", text), {
      called: ({ key, name }) => isFunction(key) || refuse(place, `there is no function ${name}`),
    });
    return new Evaluator().evaluate(expression, new Scope(recordOf(Object.fromEntries(attributes))));
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof LimitExceeded)) throw error;
    return refuse(place, `cannot evaluate ${quoted(text)}: ${error.message.replace(/^.*?:\d+(:\d+)?: /, "")}`);
  }
}

export function evaluateNumber(text: string, place: FileLine, attributeOf?: AttributeSource): number {
  if (/^\d+$/.test(text)) return Number(text);
  const value = evaluate(text, place, attributeOf);
  return isNumber(value) ? Number(value) : refuse(place, `${quoted(text)} does not give a number`);
}
