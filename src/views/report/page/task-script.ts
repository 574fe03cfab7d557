// The page's script: a table of tasks to search and sort. The page holds the text of `showTasks`, so that function can
// use nothing from outside itself but its arguments and the browser.

/** Columns with an entry for each task. Those of numbers other than times and attempts are places in `words`. */
export interface TaskColumns {
  readonly words: string[];
  readonly names: string[];
  readonly states: number[];
  readonly programs: number[];
  readonly hosts: number[];
  readonly seconds: number[];
  readonly attempts: number[];
}

export function showTasks(formatDuration: (seconds: number) => string, formatCount: (count: number) => string): void {
  const PAGE_ROWS = 25;
  const find = <Kind extends Element>(selector: string): Kind => document.querySelector<Kind>(`#tasks ${selector}`)!;
  const { words, names, states, programs, hosts, seconds, attempts }: TaskColumns = JSON.parse(
    find("script").textContent,
  );
  const [search, stateChoice] = [find<HTMLInputElement>("input"), find<HTMLSelectElement>("select")];
  const [previous, next] = [find<HTMLButtonElement>("[name=previous]"), find<HTMLButtonElement>("[name=next]")];
  const headings = [...document.querySelectorAll("#tasks th")];
  const lowered = (texts: string[]): string[] => texts.map((text) => text.toLowerCase());
  const [lowerNames, lowerWords] = [lowered(names), lowered(words)];
  let [order, matches, first] = [[...names.keys()], new Array<number>(), 0];

  /** Each text's place in an order that puts t2 before t10. Padding the digits is much quicker than a collator. */
  function ranksOf(texts: string[]): Int32Array {
    const keys = texts.map((text) => text.replace(/\d+/g, (digits) => digits.padStart(12, "0")));
    const ranks = new Int32Array(keys.length);
    [...keys.keys()].sort((one, other) => keys[one]! < keys[other]! ? -1 : 1).forEach((at, rank) => ranks[at] = rank);
    return ranks;
  }

  function byWord(column: number[]): number[] {
    const ranks = ranksOf(lowerWords);
    return column.map((word) => ranks[word]!);
  }

  const columns: { text(task: number): string; keys(): ArrayLike<number> }[] = [
    { text: (task) => names[task]!, keys: () => ranksOf(lowerNames) },
    { text: (task) => words[states[task]!]!, keys: () => byWord(states) },
    { text: (task) => attempts[task] ? formatDuration(seconds[task]!) : "–", keys: () => seconds },
    { text: (task) => words[hosts[task]!] || "–", keys: () => byWord(hosts) },
    { text: (task) => String(attempts[task]), keys: () => attempts },
    { text: (task) => words[programs[task]!]!, keys: () => byWord(programs) },
  ];

  function draw(from: number): void {
    first = from;
    const [body, shown] = [find<HTMLTableSectionElement>("tbody"), matches.slice(first, first + PAGE_ROWS)];
    body.replaceChildren();
    for (const task of shown) {
      const row = body.insertRow();
      row.dataset.state = words[states[task]!];
      columns.forEach(({ text }, at) => {
        Object.assign(row.insertCell(), { textContent: text(task), className: headings[at]!.className });
      });
    }
    const [start, end, all] = [first + 1, first + shown.length, matches.length].map((count) => formatCount(count));
    find("output").textContent = shown.length > 0 ? `${start} to ${end} of ${all}` : "No task matches";
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= matches.length;
  }

  function filter(): void {
    const state = stateChoice.value ? words.indexOf(stateChoice.value) : -1;
    matches = state < 0 ? order : order.filter((task) => states[task] === state);
    for (const term of search.value.toLowerCase().match(/\S+/g) ?? []) {
      const has = lowerWords.map((word) => word.includes(term));
      matches = matches.filter((task) =>
        lowerNames[task]!.includes(term) || has[hosts[task]!] || has[programs[task]!] || has[states[task]!]
      );
    }
    draw(0);
  }

  headings.forEach((heading, at) =>
    heading.addEventListener("click", () => {
      // The first click on a column of numbers puts the largest on top.
      const was = heading.ariaSort ?? (heading.classList.contains("number") ? "ascending" : "descending");
      const [keys, sign] = [columns[at]!.keys(), was === "ascending" ? -1 : 1];
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      order = order.sort((one, other) => sign * (keys[one]! - keys[other]!));
      filter();
    })
  );
  for (const control of [search, stateChoice]) control.addEventListener("input", filter);
  previous.addEventListener("click", () => draw(first - PAGE_ROWS));
  next.addEventListener("click", () => draw(first + PAGE_ROWS));
  filter();
}
