// HTML and SVG from templates. Whatever is put into one is text, unless it came from a template itself.
import { shellJoin } from "../../../base/shell.ts";
import type { History } from "../../history/history.ts";

export class Markup {
  constructor(readonly source: string) {}
}

type Content = Markup | string | number | false | undefined | readonly Content[];

function render(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(render).join("");
  if (typeof content === "number") return String(Number(content.toFixed(2)));
  return String(content || "").replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function markup(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(parts.map((part, at) => part + render(contents[at])).join(""));
}

/** A drover command about this workflow, as it would be typed. */
export function commandLine(command: string, { subject }: History, ...words: string[]): Markup {
  return markup`<code>${shellJoin(["drover", command, subject.name, ...words])}</code>`;
}
