// Evaluates expressions within the bounds of limits.ts.
import { formatCount } from "../../base/units.ts";
import { callFunction, type Evaluation, type Surroundings } from "./functions.ts";
import { CHARACTERS_PER_STEP, LimitExceeded, MAX_DEPTH, MAX_STEPS } from "./limits.ts";
import { applyBinary, applyUnary } from "./operators.ts";
import { printExpression } from "./printer.ts";
import {
  type Attribute,
  type Binding,
  ERROR,
  type Expression,
  List,
  literal,
  type OperatorChain,
  type Prefix,
  PREFIXES,
  Scope,
  type Value,
} from "./syntax.ts";
import { truthOf } from "./value.ts";

export class Evaluator implements Evaluation {
  /** What `other.` means: the site, or the element that anyMatch is looking at. */
  other: Scope | undefined;
  steps = 0;
  private depth = 0;
  /** The expressions in progress, to detect cycles. Each has its record, as two records may inherit one attribute. */
  private readonly active = new Map<Expression, Expression | undefined>();

  constructor(readonly surroundings: Surroundings = {}) {
    this.other = surroundings.site;
  }

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > MAX_STEPS) throw new LimitExceeded(`takes more than ${formatCount(MAX_STEPS)} steps to evaluate`);
  }

  evaluate(expression: Expression, scope: Scope): Value {
    this.descend();
    const value = this.compute(expression, scope);
    this.depth--;
    this.spend(typeof value === "string" ? 1 + value.length / CHARACTERS_PER_STEP : 1);
    return value;
  }

  /** The value of an attribute or list element, which is error if it depends on itself. */
  valueOf(binding: Binding): Value {
    if (binding.expression.kind === "literal") return this.evaluate(binding.expression, binding.scope);
    return this.unlessCircular(binding, ERROR, () => this.evaluate(binding.expression, binding.scope));
  }

  elements(list: List): Value[] {
    return list.items.map((expression) => this.valueOf({ expression, scope: list.scope }));
  }

  /** The value with every element and attribute evaluated, as a tree of literals. */
  expand(binding: Binding): Expression {
    const place = binding.expression;
    return this.unlessCircular(binding, literal(place, ERROR), () => {
      return this.expandValue(this.evaluate(binding.expression, binding.scope), place);
    });
  }

  /** What a name, selection or index refers to, without evaluating that. Otherwise the result is undefined or error. */
  locate(expression: Expression, scope: Scope): Binding | undefined | typeof ERROR {
    if (expression.kind === "name") {
      this.surroundings.lookedUp?.();
      return scope.find(expression.key) ?? this.surroundings.site?.own(expression.key);
    }
    if (expression.kind !== "select" && expression.kind !== "index") return undefined;
    const base = this.evaluate(expression.base, scope);
    const index = expression.kind === "select" ? expression.key : this.evaluate(expression.index, scope);
    if (base === ERROR || index === ERROR) return ERROR;
    if (base === undefined || index === undefined) return undefined;
    if (base instanceof Scope && typeof index === "string") {
      const ofOther = expression.base.kind === "prefix" && expression.base.prefix === "other";
      return ofOther ? base.own(index.toLowerCase()) : base.find(index.toLowerCase());
    }
    if (!(base instanceof List) || typeof index !== "bigint") return ERROR;
    const item = base.items[Number(index)];
    return item ? { expression: item, scope: base.scope } : ERROR;
  }

  choose(test: Expression, yes: Expression, no: Expression, scope: Scope): Value {
    const truth = truthOf(this.evaluate(test, scope));
    return typeof truth === "boolean" ? this.evaluate(truth ? yes : no, scope) : truth;
  }

  identical(left: Value, right: Value, place: Expression): boolean {
    if (typeof left !== "object" || typeof right !== "object") return left === right;
    const text = (value: Value): string => printExpression(this.expandValue(value, place), true);
    return text(left) === text(right);
  }

  private compute(expression: Expression, scope: Scope): Value {
    switch (expression.kind) {
      case "literal": {
        const { value } = expression;
        return typeof value === "string" ? this.surroundings.rewrite?.(value) ?? value : value;
      }
      case "list":
        return new List(expression.items, scope);
      case "record":
        return new Scope(expression, scope);
      case "prefix":
        this.surroundings.lookedUp?.();
        return expression.prefix === "other" ? this.other : scopeAt(expression.prefix, scope);
      case "unary":
        return applyUnary(expression.operator, this.evaluate(expression.operand, scope));
      case "chain":
        return this.chain(expression, scope);
      case "choice":
        return this.choose(expression.test, expression.yes, expression.no, scope);
      case "call":
        return callFunction(expression.key, { evaluator: this, items: expression.items, scope });
      default: {
        const found = this.locate(expression, scope);
        if (typeof found === "object") return this.valueOf(found);
        return expression.kind === "name" && PREFIXES.get(expression.key) === "other" ? this.other : found;
      }
    }
  }

  private chain({ operators, items }: OperatorChain, scope: Scope): Value {
    if (operators[0] === "&&" || operators[0] === "||") return this.logic(items, operators[0] === "||", scope);
    let left = this.evaluate(items[0]!, scope);
    for (const [index, operator] of operators.entries()) {
      const right = this.evaluate(items[index + 1]!, scope);
      if (operator === "is" || operator === "=?=") left = this.identical(left, right, items[0]!);
      else if (operator === "isnt" || operator === "=!=") left = !this.identical(left, right, items[0]!);
      else left = applyBinary(operator, left, right);
    }
    return left;
  }

  /** `decisive` is the operand that settles the result: true for `||`, false for `&&`. */
  private logic(items: Expression[], decisive: boolean, scope: Scope): Value {
    let result: Value = !decisive;
    for (const item of items) {
      const truth = truthOf(this.evaluate(item, scope));
      if (truth === decisive || truth === ERROR) return truth;
      if (truth === undefined) result = undefined;
    }
    return result;
  }

  private expandValue(value: Value, { source, at }: Expression): Expression {
    if (typeof value !== "object") return { kind: "literal", source, at, value };
    this.descend();
    let result: Expression;
    if (value instanceof List) {
      const items = value.items.map((expression) => this.expand({ expression, scope: value.scope }));
      result = { kind: "list", source, at, items };
    } else {
      const attributes = new Map<string, Attribute>();
      for (const [key, attribute] of value.record.attributes) {
        this.spend(key.length / CHARACTERS_PER_STEP);
        attributes.set(key, { ...attribute, expression: this.expand({ ...attribute, scope: value }) });
      }
      result = { kind: "record", source, at, attributes };
    }
    this.depth--;
    return result;
  }

  private unlessCircular<T>({ expression, scope }: Binding, otherwise: T, action: () => T): T {
    const before = this.active.get(expression);
    if (before === scope.record) return otherwise;
    this.active.set(expression, scope.record);
    const result = action();
    if (before) this.active.set(expression, before);
    else this.active.delete(expression);
    return result;
  }

  private descend(): void {
    if (++this.depth > MAX_DEPTH) throw new LimitExceeded(`goes more than ${formatCount(MAX_DEPTH)} levels deep`);
  }
}

export function scopeAt(prefix: Exclude<Prefix, "other">, scope: Scope): Scope | undefined {
  return prefix === "self" ? scope : prefix === "root" ? scope.root : scope.parent;
}
