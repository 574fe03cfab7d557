// Commands and a function joined by files: the commonest word of a text.
//
//   drover run words.ts -- book.txt
import { tasks, workflow } from "drover";

const t = tasks(import.meta.url, { commonest: (table: string) => table.trim().split(/\s+/)[1] });

export default workflow("words", (g, [book = "book.txt"]) => {
  const split = g.sh("tr -cs A-Za-z '\\n' < book > words", { files: { book } });
  const count = g.sh("sort list | uniq -c | sort -rn > table", { files: { list: split.file("words") } });
  count.file("table").saveAs("results/table.txt");
  return g.call(t.commonest, [count.file("table").text()]);
});
