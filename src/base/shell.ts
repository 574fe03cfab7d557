// The one place that quotes for a shell, and that reads its quotes.

const PLAIN = /^[\w@%+:,./-][\w@%+=:,./-]*$/;
/** Blanks, or a piece of a word in which /bin/sh would do no more than remove the quotes. */
const PIECE = /([ \t]+)|([\w@%+=:,./-]+)|'([^']*)'|"([^"$`\\]*)"/y;

/** A word that /bin/sh reads back as exactly `text`. */
export function shellQuote(text: string): string {
  return PLAIN.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** A command line. A first word such as `A=b` is quoted, or the shell would take it for an assignment. */
export function shellJoin(words: readonly string[]): string {
  return words.map((word, index) => index === 0 && word.includes("=") ? `''${shellQuote(word)}` : shellQuote(word))
    .join(" ");
}

/** Splits shell text into words. Undefined if it has anything that a shell would expand or redirect. */
export function plainWords(text: string): string[] | undefined {
  const words: string[] = [];
  let word: string | undefined;
  for (PIECE.lastIndex = 0; PIECE.lastIndex < text.length;) {
    const piece = PIECE.exec(text);
    if (!piece) return undefined;
    if (piece[1] && word !== undefined) words.push(word);
    word = piece[1] ? undefined : (word ?? "") + (piece[2] ?? piece[3] ?? piece[4]);
  }
  return word === undefined ? words : [...words, word];
}
