// Reads the attributes of one record as the types that drover wants, as leniently as JDL allows.
import { formatCount } from "../../base/units.ts";
import { detach } from "../classad/detach.ts";
import { Evaluator } from "../classad/evaluator.ts";
import { LimitExceeded, MAX_DEPTH } from "../classad/limits.ts";
import { printExpression, scalarText } from "../classad/printer.ts";
import { refuse, type SourcePlace } from "../classad/source.ts";
import {
  type Attribute,
  bareWord,
  type Binding,
  type Expression,
  List,
  type Scope,
  type Value,
} from "../classad/syntax.ts";
import { numberIn } from "../classad/value.ts";
import { integerOf, type Leaf, outOfRange, recordIn, textOf, wrongType } from "./leaf.ts";

export interface ReadContext {
  readonly time: number;
  readonly seed: number;
  spend(steps: number, place: SourcePlace): void;
}

export interface PlacedString {
  readonly text: string;
  readonly place: SourcePlace;
}

/** How one node differs from others made from the same text: its number, and the parameter put into its strings. */
export interface NodeVariant {
  readonly index: number;
  rewrite?(text: string): string;
}

/** What the reading of a field depended on. It decides whether the result can be reused for another node. */
export interface ReadDependencies {
  readonly attributes: Map<string, Attribute | undefined>;
  /** A name was looked up, which may mean something else in another record. */
  lookedUp: boolean;
  /** The result contains the node's parameter or a random number. */
  varies: boolean;
  /** The parameter or a random number went into a computation, which may fail for only some values. */
  computed: boolean;
}

/** Selects the expressions that the caller wants unevaluated. */
export type Keep = (expression: Expression) => boolean;

function mix(seed: number): number {
  const once = Math.imul(seed ^ (seed >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}

interface Walk {
  readonly attribute: Attribute;
  readonly leaves: Leaf[];
  readonly path: Expression[];
  readonly keep?: Keep;
  readonly wantsRecords: boolean;
}

export class AttributeReader {
  trace?: ReadDependencies;
  private lazyEvaluator?: Evaluator;
  private randomState = 0;

  constructor(private readonly context: ReadContext, readonly scope: Scope, private readonly variant?: NodeVariant) {}

  /** A reader for a nested record. What it reads is added to this reader's dependencies. */
  within(scope: Scope): AttributeReader {
    return Object.assign(new AttributeReader(this.context, scope, this.variant), { trace: this.trace });
  }

  /** Keys are names in lower case. */
  attribute(key: string): Attribute | undefined {
    const attribute = this.scope.get(key);
    this.trace?.attributes.set(key, attribute);
    return attribute;
  }

  /** The attribute if it is there, or else the record: somewhere for a message to point. */
  placeOf(key: string): SourcePlace {
    return this.scope.get(key) ?? this.scope.record;
  }

  leaves(key: string, { keep, wantsRecords = false }: { keep?: Keep; wantsRecords?: boolean } = {}): Leaf[] {
    const attribute = this.attribute(key);
    if (!attribute) return [];
    const walk: Walk = { attribute, leaves: [], path: [], keep, wantsRecords };
    this.bounded(attribute, () => this.flatten({ expression: attribute.expression, scope: this.scope }, 0, walk));
    return walk.leaves;
  }

  single(key: string, wantsRecords = false): Leaf | undefined {
    const [first, second] = this.leaves(key, { wantsRecords });
    if (second) refuse(second.place, `${second.attribute.name} takes one value, not a list of several`);
    return first;
  }

  /** An empty string counts as absent. */
  entry(key: string): PlacedString | undefined {
    const leaf = this.single(key);
    return leaf && textOf(leaf) !== "" ? { text: textOf(leaf), place: leaf.place } : undefined;
  }

  text(key: string): string | undefined {
    return this.entry(key)?.text;
  }

  entries(key: string): PlacedString[] {
    return this.leaves(key).map((leaf) => ({ text: textOf(leaf), place: leaf.place })).filter(({ text }) =>
      text !== ""
    );
  }

  integer(key: string, least: number, most?: number): number | undefined {
    const leaf = this.single(key);
    return leaf && integerOf(leaf, least, most);
  }

  boolean(key: string): boolean {
    const leaf = this.single(key);
    return leaf ? (typeof leaf.value === "boolean" ? leaf.value : wrongType(leaf, "true or false")) : false;
  }

  record(key: string): Scope | undefined {
    const leaf = this.single(key, true);
    return leaf && recordIn(leaf);
  }

  /** Evaluates a subexpression of a leaf that `keep` left unevaluated. */
  evaluate({ attribute, scope }: Leaf, expression: Expression): Value {
    return this.bounded(attribute, () => this.evaluator.evaluate(expression, scope));
  }

  /** Requirements or Rank as text, with the job's own attributes substituted into it. */
  detached(key: string, wanted: string): string | undefined {
    const attribute = this.attribute(key);
    if (!attribute) return undefined;
    const computed = this.trace?.computed ?? false;
    let place = this.bounded(attribute, () => detach({ ...attribute, scope: this.scope }, this.evaluator));
    if (this.trace) this.trace.computed = computed;
    while (place.kind === "list" && place.items.length === 1) place = place.items[0]!;
    if (place.kind === "list" && place.items.length === 0) return undefined;
    if (place.kind === "list" || place.kind === "record") refuse(place, `${attribute.name} must be ${wanted}`);
    if (place.kind === "literal" && typeof place.value === "string") {
      if (key !== "requirements" && numberIn(place.value) !== undefined) return scalarText(numberIn(place.value));
      refuse(place, `${attribute.name} must be ${wanted}, not a string`, "take away the quotes around it");
    }
    return printExpression(place);
  }

  private get evaluator(): Evaluator {
    const computed = (): void => {
      if (this.trace) this.trace.varies = this.trace.computed = true;
    };
    return this.lazyEvaluator ??= new Evaluator({
      time: () => this.context.time,
      random: () => {
        computed();
        return (this.randomState = mix(this.randomState + 1)) / 2 ** 32;
      },
      rewrite: (text) => {
        const rewritten = this.rewrite(text);
        if (rewritten !== text) computed();
        return rewritten;
      },
      lookedUp: () => this.trace && (this.trace.lookedUp = true),
    });
  }

  private rewrite(text: string): string {
    const rewritten = this.variant?.rewrite?.(text) ?? text;
    if (rewritten !== text && this.trace) this.trace.varies = true;
    return rewritten;
  }

  private bounded<T>(attribute: Attribute, action: () => T): T {
    const { evaluator } = this;
    evaluator.steps = 0;
    // Seeded by node and attribute, so that `random()` gives the same values when a plan is restored from a snapshot.
    this.randomState = mix(mix(this.context.seed + (this.variant?.index ?? 0)) + attribute.at);
    try {
      return action();
    } catch (error) {
      if (error instanceof LimitExceeded) refuse(attribute, `${attribute.name} ${error.message}`);
      throw error;
    } finally {
      this.context.spend(evaluator.steps, attribute);
    }
  }

  private flatten(binding: Binding, nesting: number, walk: Walk): void {
    const { expression: place, scope } = binding;
    const { evaluator } = this;
    const { attribute, path } = walk;
    const add = (value: Value): void => void walk.leaves.push({ value, place, scope, nesting, attribute });
    evaluator.spend(1 + (path.length >> 4));
    if (path.length > MAX_DEPTH) throw new LimitExceeded(`goes more than ${formatCount(MAX_DEPTH)} levels deep`);
    if (place.kind === "literal") {
      const value = typeof place.value === "string" ? this.rewrite(place.value) : place.value;
      if (typeof value === "string") evaluator.spend(value.length >> 6);
      return add(value);
    }
    if (walk.keep?.(place)) return add(undefined);
    if (path.includes(place)) refuse(place, `${attribute.name} depends on itself`);
    path.push(place);
    const next = this.referent(binding);
    const word = walk.wantsRecords ? undefined : bareWord(place);
    if (word !== undefined && (!next || next.expression === place || next.expression.kind === "record")) {
      add(this.rewrite(word));
    } else if (next) this.flatten(next, nesting, walk);
    else {
      const value = evaluator.evaluate(place, scope);
      if (!(value instanceof List)) add(value);
      else for (const expression of value.items) this.flatten({ expression, scope: value.scope }, nesting + 1, walk);
    }
    path.pop();
  }

  private referent({ expression, scope }: Binding): Binding | undefined {
    const found = this.evaluator.locate(expression, scope);
    if (typeof found === "object") return found;
    if (expression.kind !== "index") return undefined;
    const [base, index] = [expression.base, expression.index].map((part) => this.evaluator.evaluate(part, scope));
    if (typeof index !== "bigint" || !(base instanceof List || typeof base === "string")) return undefined;
    // A single value stands for a list of one.
    if (typeof base === "string" && index === 0n) return { expression: expression.base, scope };
    return outOfRange(expression.index, index, base instanceof List ? base.items.length : 1);
  }
}
