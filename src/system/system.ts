// Small readers for the environment, /proc and /sys, any of which may be missing or odd.
import { readdirSync, readFileSync } from "node:fs";

export type Environment = Record<string, string | undefined>;

export function readSystemFile(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return undefined;
  }
}

export function listSystemFolder(path: string): string[] {
  try {
    return readdirSync(path);
  } catch {
    return [];
  }
}

export function wholeNumber(text: string | undefined): number | undefined {
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined;
}

/** The least of the limits that exist. Zero stands for no limit, as it does in Slurm. */
export function tightest(...limits: (number | undefined)[]): number | undefined {
  const known = limits.filter((limit): limit is number => limit !== undefined && limit > 0);
  return known.length > 0 ? Math.min(...known) : undefined;
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}
