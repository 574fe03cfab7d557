// Replaces an expression's references to the job's own attributes with their definitions. The result refers only to the
// site, so Requirements and Rank can be stored as text and matched later without the JDL file.
import { type Evaluator, scopeAt } from "./evaluator.ts";
import { LimitExceeded, MAX_NESTING } from "./limits.ts";
import { type Attribute, type Binding, ERROR, type Expression, literal, Scope } from "./syntax.ts";

/** Printing adds brackets, so the text of a detached expression may nest this deep. */
export const DETACHED_NESTING = 2 * MAX_NESTING + 2;
/** Copying and printing one operation costs this many evaluation steps. */
const COPY_STEPS = 10;

export function detach(binding: Binding, evaluator: Evaluator): Expression {
  return new Detacher(evaluator).follow(binding, 0);
}

class Detacher {
  private readonly active: Binding[] = [];
  private openRecords = 0;

  constructor(private readonly evaluator: Evaluator) {}

  follow(binding: Binding, depth: number): Expression {
    const { expression, scope } = binding;
    if (this.active.some((other) => other.expression === expression && other.scope.record === scope.record)) {
      return literal(expression, ERROR);
    }
    this.active.push(binding);
    const result = this.copy(expression, scope, depth + 1);
    this.active.pop();
    return result;
  }

  private copy(expression: Expression, scope: Scope, depth: number): Expression {
    if (depth > MAX_NESTING) throw new LimitExceeded(`goes more than ${MAX_NESTING} levels deep`);
    this.evaluator.spend(COPY_STEPS + ("name" in expression ? expression.name.length >> 3 : 0));
    const copy = (part: Expression): Expression => this.copy(part, scope, depth + 1);
    switch (expression.kind) {
      case "literal":
        return literal(expression, this.evaluator.evaluate(expression, scope));
      case "list":
      case "call":
      case "chain":
        return { ...expression, items: expression.items.map(copy) };
      case "unary":
        return { ...expression, operand: copy(expression.operand) };
      case "choice":
        return { ...expression, test: copy(expression.test), yes: copy(expression.yes), no: copy(expression.no) };
      case "record":
        return this.record(new Scope(expression, scope), depth);
      case "prefix": {
        if (expression.prefix === "other") return expression;
        const record = this.recordAt(expression, scope, depth);
        return record ? this.record(record, depth) : literal(expression, undefined);
      }
    }
    const found = this.target(expression, scope, depth);
    if (found) return this.follow(found, depth);
    if (found === null) return literal(expression, undefined);
    if (expression.kind === "index") {
      return { ...expression, base: copy(expression.base), index: copy(expression.index) };
    }
    if (expression.kind === "select") return { ...expression, base: copy(expression.base) };
    if (this.openRecords === 0) return expression;
    // Inside a copied record, a bare name could bind to that record's attribute, so name the site with `other.`.
    const { source, at } = expression;
    return { ...expression, kind: "select", base: { kind: "prefix", source, at, name: "other", prefix: "other" } };
  }

  private record(scope: Scope, depth: number): Expression {
    const attributes = new Map<string, Attribute>();
    this.openRecords++;
    for (const [key, attribute] of scope.record.attributes) {
      this.evaluator.spend(key.length >> 3);
      attributes.set(key, { ...attribute, expression: this.follow({ ...attribute, scope }, depth) });
    }
    this.openRecords--;
    return { ...scope.record, attributes };
  }

  /** What a reference names in the job: null if surely nothing, undefined if that depends on the site. */
  private target(expression: Expression, scope: Scope, depth: number): Binding | null | undefined {
    if (expression.kind === "name") return this.evaluator.locate(expression, scope) as Binding | undefined;
    if (expression.kind !== "select") return undefined;
    const record = this.recordAt(expression.base, scope, depth + 1);
    return record && (record.find(expression.key) ?? null);
  }

  private recordAt(expression: Expression, scope: Scope, depth: number): Scope | undefined {
    this.evaluator.spend(1);
    if (depth > MAX_NESTING) return undefined;
    if (expression.kind === "record") return new Scope(expression, scope);
    if (expression.kind === "prefix") {
      if (expression.prefix === "other") return undefined;
      this.evaluator.surroundings.lookedUp?.();
      return scopeAt(expression.prefix, scope);
    }
    const found = this.target(expression, scope, depth);
    return found ? this.recordAt(found.expression, found.scope, depth + 1) : undefined;
  }
}
