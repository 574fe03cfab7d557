// Adapts drover's own parsers to commander's options.
import { InvalidArgumentError } from "commander";
import { Refusal } from "../base/errors.ts";
import { parseDuration, parseInteger, parseSize } from "../base/units.ts";

export function argument<T>(parse: (text: string, earlier?: T) => T): (text: string, earlier?: T) => T {
  return (text, earlier) => {
    try {
      return parse(text, earlier);
    } catch (error) {
      throw error instanceof Refusal ? new InvalidArgumentError(error.message) : error;
    }
  };
}

export const duration: (text: string) => number = argument(parseDuration);
export const size: (text: string) => number = argument(parseSize);

export function integer(least: number, most?: number): (text: string) => number {
  return argument((text) => parseInteger(text, least, most));
}

/** For options that may be given many times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
