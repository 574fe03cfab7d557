// The one parser each for counts, sizes and durations, and the way they are printed.
import { Refusal } from "./errors.ts";

const NUMBER = String.raw`\+?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?`;
const DECIMAL = new RegExp(`^-?${NUMBER}$`, "i");
const SIZE = new RegExp(`^(${NUMBER})(?:([kmgt])(?:i?b)?)?$`, "i");
const SPAN = new RegExp(`(${NUMBER})(ms|min|s|m|h|d)`, "giy");
const CLOCK = /^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$/;
const MEGABYTES: Record<string, number> = { k: 1 / 1024, m: 1, g: 1024, t: 1024 * 1024 };
const SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, min: 60, h: 3600, d: 86400 };

/** The core keeps every quantity in 32 bits. */
export const LARGEST_COUNT = 2 ** 31 - 1;

function withinRange(value: number, text: string): number {
  if (Math.abs(value) > LARGEST_COUNT) throw new Refusal(`'${text}' is too large`);
  return value;
}

export function parseNumber(text: string, least = -Infinity): number {
  if (!DECIMAL.test(text)) throw new Refusal(`'${text}' is not a number`);
  if (Number(text) < least) throw new Refusal(`'${text}' must be >= ${least}`);
  return withinRange(Number(text), text);
}

export function parseInteger(text: string, least = -Infinity, most = LARGEST_COUNT): number {
  const value = parseNumber(text, least);
  if (value > most) throw new Refusal(`'${text}' is more than the limit of ${most}`);
  if (!Number.isInteger(value)) throw new Refusal(`'${text}' is not a whole number`);
  return value;
}

/** Whole megabytes (MiB), rounded up. A bare number is in megabytes already. */
export function parseSize(text: string): number {
  const match = SIZE.exec(text);
  if (!match) throw new Refusal(`'${text}' is not a size; write megabytes, or a unit as in 512M or 2G`);
  return withinRange(Math.ceil(Number(match[1]) * MEGABYTES[match[2]?.toLowerCase() ?? "m"]!), text);
}

/** Seconds, from `90s`, `1h30m`, `H:MM:SS` or `D-H:MM:SS`. A bare number but 0 is refused: tools disagree on its unit. */
export function parseDuration(text: string): number {
  if (text === "0") return 0;
  const clock = CLOCK.exec(text);
  if (clock) {
    const [days, hours, minutes, seconds] = clock.slice(1).map((part) => Number(part ?? 0));
    return withinRange(((days! * 24 + hours!) * 60 + minutes!) * 60 + seconds!, text);
  }
  const spans = [...text.matchAll(SPAN)];
  if (spans.length === 0 || spans.map((span) => span[0]).join("") !== text) {
    throw new Refusal(`'${text}' is not a duration; give a unit as in 90s, 5m or 2h, or write H:MM:SS`);
  }
  return withinRange(spans.reduce((sum, span) => sum + Number(span[1]) * SECONDS[span[2]!.toLowerCase()]!, 0), text);
}

export function formatSize(megabytes: number): string {
  return megabytes < 1024 ? `${Math.round(megabytes)} MB` : `${Number((megabytes / 1024).toFixed(1))} GB`;
}

export function formatDuration(seconds: number): string {
  if (seconds < 59.95) return `${Number(seconds.toFixed(seconds < 1 ? 3 : 1))}s`;
  const whole = Math.round(seconds);
  const padded = (value: number): string => String(Math.floor(value)).padStart(2, "0");
  if (whole < 3600) return `${Math.floor(whole / 60)}m${padded(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${padded((whole % 3600) / 60)}m`;
}

/** "1 task", "1,200 tasks". */
export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Groups digits by hand because loading Intl would add milliseconds to every run. */
export function formatCount(count: number): string {
  return String(count).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}
