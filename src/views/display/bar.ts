// The progress bar as one line of text.
import process from "node:process";
import { formatCount, formatDuration } from "../../base/units.ts";
import { describeRate, describeTimeLeft } from "./pace.ts";
import type { Reading } from "./screen.ts";

const WIDEST_BAR = 30;
const NARROWEST_BAR = 6;
const Colour = { none: 0, dim: 2, red: 31, green: 32 } as const;
const GLYPHS = { unicode: { done: "█", failed: "▒", rest: "░" }, ascii: { done: "#", failed: "x", rest: "-" } };

export interface BarStyle {
  readonly hasColour: boolean;
  readonly hasUnicode: boolean;
}

export function barStyle(): BarStyle {
  const { NO_COLOR, LC_ALL, LC_CTYPE, LANG } = process.env;
  return { hasColour: !NO_COLOR, hasUnicode: /utf-?8/i.test(LC_ALL || LC_CTYPE || LANG || "") };
}

/** A small bar with no colour, filled to `share`. */
export function drawMeter(share: number, width: number, { hasUnicode }: BarStyle): string {
  const { done, rest } = GLYPHS[hasUnicode ? "unicode" : "ascii"], filled = Math.ceil(share * width);
  return done.repeat(filled) + rest.repeat(width - filled);
}

type Piece = [text: string, colour: number];

function barPieces({ total, done, failed, blocked }: Reading, width: number, { hasUnicode }: BarStyle): Piece[] {
  const glyphs = GLYPHS[hasUnicode ? "unicode" : "ascii"];
  const bad = Math.ceil(width * (failed + blocked) / (total || 1));
  const good = Math.min(Math.floor(width * done / (total || 1)), width - bad);
  return [
    [glyphs.done.repeat(good), Colour.green],
    [glyphs.failed.repeat(bad), Colour.red],
    [`${glyphs.rest.repeat(width - good - bad)} `, Colour.dim],
  ];
}

/** Stays short of the last column, since a line that wraps cannot be erased. The bar shrinks before the text does. */
export function drawBar(reading: Reading, columns: number, style: BarStyle): string {
  const { total, done, running, failed, elapsed, rate, secondsLeft } = reading;
  const pace = rate === undefined
    ? [formatDuration(Math.floor(elapsed))]
    : [describeRate(rate), describeTimeLeft(secondsLeft!)];
  const words: Piece[] = [
    [`${formatCount(done)}/${formatCount(total)} done`, Colour.none],
    [`, ${formatCount(running)} running`, Colour.none],
    [`, ${formatCount(failed)} failed`, failed > 0 ? Colour.red : Colour.none],
    ...pace.map((text): Piece => [`, ${text}`, Colour.none]),
  ];
  const room = (): number => columns - 1 - words.reduce((sum, [text]) => sum + text.length, 0);
  // The width changes in steps, so that the bar holds still while the numbers change their length.
  const width = Math.min(WIDEST_BAR, NARROWEST_BAR * Math.floor((room() - 1) / NARROWEST_BAR));
  while (room() < 0 && words.length > 0) words.pop();
  return [...width > 0 ? barPieces(reading, width, style) : [], ...words]
    .map(([text, colour]) => style.hasColour && colour && text ? `\x1b[${colour}m${text}\x1b[0m` : text).join("");
}
