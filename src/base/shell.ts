// The one place that quotes for a shell.

const PLAIN = /^[\w@%+:,./-][\w@%+=:,./-]*$/;

/** A word that /bin/sh reads back as exactly `text`. */
export function shellQuote(text: string): string {
  return PLAIN.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** A command line. A first word such as `A=b` is quoted, or the shell would take it for an assignment. */
export function shellJoin(words: readonly string[]): string {
  return words.map((word, index) => index === 0 && word.includes("=") ? `''${shellQuote(word)}` : shellQuote(word))
    .join(" ");
}
