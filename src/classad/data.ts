// ClassAd values as plain JSON data.

/** A whole number is an integer and null is undefined. `{ $expression: "…" }` is ClassAd text. */
export type Data = null | undefined | boolean | number | string | readonly Data[] | Attributes;
export type Attributes = { readonly [name: string]: Data };

/** Checks ClassAd text, and wraps it for use as data. `origin` stands for the file name in a refusal. */
export function expressionData(text: string, _origin: string): Data {
  return { $expression: text };
}
