// Seeded DAG files and submit files, read by drover and by HTCondor's own two checkers. Neither needs a pool.
import { expect } from "bun:test";
import process from "node:process";
import { Random } from "../engine/simulation/random.ts";
import { condaEnvironment } from "../../scripts/conda.ts";
import { scratch } from "../support/drover.ts";
import { needs } from "../support/needs.ts";
import { readDagFile } from "../../src/inputs/dagman/dag-reader.ts";
import { FlatDag } from "../../src/inputs/dagman/flatten.ts";
import { Ignored } from "../../src/inputs/dagman/sources.ts";

const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 12) }, (_, at) => at + 1);
const some = (random, least, most, make) => Array.from({ length: random.integer(least, most) }, (_, at) => make(at));

async function judge(folder, program, ...args) {
  const path = `${await condaEnvironment("htcondor")}/bin/${program}`;
  return await folder.run([path, ...args], { env: { CONDOR_CONFIG: "ONLY_ENV" } });
}

/** Edges go from earlier names to later ones, so there is a cycle only where `isFaulty` plants one. */
function writeDag(random, folder, file, depth, isFaulty) {
  const keyword = (word) => random.pick([word, word.toLowerCase(), word[0] + word.slice(1).toLowerCase()]);
  const names = some(random, 2, 9, (at) => `n${at}${random.pick(["", ".x", "_Y", "-z"])}`), lines = [];
  const splices = new Set();
  for (const name of names) {
    if (depth < 2 && random.chance(0.2)) {
      splices.add(name);
      lines.push(`${keyword("SPLICE")} ${name} ${writeDag(random, folder, `${file}-${name}`, depth + 1)}`);
      continue;
    }
    lines.push(
      random.pick([
        `${keyword("JOB")} ${name} s.sub`,
        `${keyword("JOB")}\t${name} \\\n s.sub ${keyword("NOOP")}`,
        `${keyword("JOB")} ${name} {\n executable = /bin/true\n}`,
        `${keyword("SUBDAG")} ${keyword("EXTERNAL")} ${name} later.dag`,
      ]) +
        random.pick([
          "",
          "\n# note",
          `\nRETRY ${name} 2 UNLESS-EXIT 3`,
          `\nVARS ${name} a="\\"b c"`,
          `\nPRIORITY ${name} -1`,
        ]),
    );
  }
  folder.write(`${file}.part`, lines.splice(0, random.integer(0, 2)).join("\n") + "\n");
  lines.unshift(`${keyword("INCLUDE")} ${file}.part`);
  // The checker drops the edges of a second line with the same splice on the same side, against the manual.
  const [asParent, asChild] = [new Set(splices), new Set(splices)];
  const pick = (list, unused) =>
    [...new Set(some(random, 1, 4, () => random.pick(list)))].filter((name) =>
      !splices.has(name) || unused.delete(name)
    ).join(" ");
  some(random, 0, 5, () => {
    const cut = random.integer(1, names.length - 1);
    const [parents, children] = [pick(names.slice(0, cut), asParent), pick(names.slice(cut), asChild)];
    if (parents && children) lines.push(`${keyword("PARENT")} ${parents} ${keyword("CHILD")} ${children}`);
  });
  if (depth === 0 && random.chance(0.5)) lines.push("FINAL last s.sub");
  if (isFaulty) {
    lines.push(
      random.pick([
        "JOB p s.sub\nJOB q s.sub\nPARENT p CHILD q\nPARENT q CHILD p",
        "RETRY none 1",
        `JOB ${names[0]} s.sub`,
        "JOB a+b s.sub",
      ]),
    );
  }
  folder.write(file, lines.join("\n") + "\n");
  return file;
}

/** What the checker tells of a graph: its edges with the joins looked through, and its nodes with no parent. */
function shapeOf(folder) {
  const dag = new FlatDag(readDagFile(folder.path("w.dag"), folder.dir, new Ignored()).dag);
  const parents = dag.nodes.flatMap(({ definition }, at) =>
    definition && definition.kind !== "final" ? [dag.parentNamesOf(at)] : []
  );
  return { arcs: parents.flat().length, roots: parents.filter((names) => names.length === 0).length };
}

needs("micromamba").each(SEEDS)("DAG %d has the graph that condor_dag_checker finds", async (seed) => {
  const folder = scratch({ "s.sub": "executable = /bin/true\nqueue\n" }), isFaulty = seed % 4 === 0;
  writeDag(new Random(seed), folder, "w.dag", 0, isFaulty);
  const [theirs] = JSON.parse((await judge(folder, "condor_dag_checker", "-json", "-NoJoinNodes", "w.dag")).stdout);
  const ours = await folder.drover(["check", "w.dag", "--json"]);
  expect([theirs.NumErrors > 0 || theirs.IsCyclic === true, ours.code]).toEqual(isFaulty ? [true, 2] : [false, 0]);
  if (isFaulty) return;
  expect({ nodes: JSON.parse(ours.stdout).nodes, ...shapeOf(folder) })
    .toEqual({ nodes: theirs.TotalNodes, arcs: theirs.NumArcs ?? 0, roots: theirs.WidthByDepth[0] });
});

const WORDS = [
  "a",
  "-x=1",
  "b\\c",
  "$x",
  "*",
  ";",
  "#",
  "é",
  "$(m)",
  "$(M)$(none)",
  "$(none:d)",
  "$(Process)",
  "$(Cluster)",
  "$(Step)_$(Row)",
  "$(item)",
  "$(v)",
  "$Fnx(p)",
  "$Fn(p)$Fdb(p)",
  "$DIRNAME(p)",
  "$INT(n,%03d)",
  "$REAL(n)",
  "$SUBSTR(p,2,-3)",
  "$CHOICE(1,x,y)",
  "$(DOLLAR)",
  "$ENV(HOME)",
  "$(branch)",
  "$(included)",
];
const QUEUES = [
  "",
  "3",
  "1+1",
  "in (a, b c)",
  "2 item in [1:] a b c",
  "item,v from (\n x, 1,2\n y\n)",
  "v from items",
  "matching files *.txt",
  "v matching dirs d*",
];

function submitFile(random) {
  const word = () => random.pick(WORDS),
    spaced = () => random.pick([word(), word(), `'${word()} ${word()}'`, "''", `x""y`, "'it''s'"]);
  const lines = [
    "Executable = show\nm = one\nm = $(m)-two\np = /a/b/c.tar.gz\nn = 3 + 4\ninclude : more",
    `if ${random.pick(["defined m", "! defined m", "version >= 8.1", "$(none)", "0"])}\nbranch = if\nelif ${
      random.pick(["true", "no"])
    }\nbranch = elif\nelse\nbranch = else\nendif`,
    `ARGUMENTS = ${
      random.chance(0.5)
        ? `"${some(random, 0, 8, spaced).join(" ")}"`
        : some(random, 0, 8, () => random.pick([word(), word(), '\\"', "'"])).join(" \\\n z")
    }`,
    `environment = ${
      random.chance(0.5)
        ? `"${some(random, 1, 3, (at) => `E${at}=${spaced()}`).join(" ")}"`
        : some(random, 1, 3, (at) => `E${at}=x ${word().replace(";", "'")}`).join("; ")
    }`,
    `request_memory = ${random.pick(["100", "1.5", "0.25GB", "3000 k", "64M", "$INT(n)0", "50 * 2"])}`,
    `request_cpus = ${random.pick(["1", "2", "1 + 1"])}`,
    `queue ${random.pick(QUEUES)}`,
  ];
  return lines.join("\n") + "\n";
}

/** A later ad lists only what differs from the first. Values are as a program would get them. */
function jobsIn(text) {
  const ads = text.split(/^\.?$/m).filter((ad) => ad.includes("ProcId=")).map((ad) =>
    Object.fromEntries(Array.from(ad.matchAll(/^(\w+)=(.*)$/gm), ([, name, value]) => [name, value]))
  );
  const string = (value = '""') => value.slice(1, -1).replaceAll('\\"', '"');
  const words = (value) =>
    (string(value).match(/(?:[^ ']|'[^']*')+/g) ?? []).map((word) =>
      word.replace(/'((?:[^']|'')*)'/g, (_, inner) => inner.replaceAll("''", "'"))
    );
  const number = (value) =>
    `${Number(value.split(" + ").reduce((sum, term) => sum + term.split(" * ").reduce((a, b) => a * b, 1), 0))}`;
  return ads.map((own) => ({ ...ads[0], ...own })).map((ad) => ({
    args: ad.Args ? string(ad.Args).split(" ").filter(Boolean) : words(ad.Arguments),
    env: words(ad.Environment).sort(),
    requests: [number(ad.RequestCpus), number(ad.RequestMemory)],
  }));
}

const SHOW =
  `#!/bin/sh\nfor word; do printf 'arg %s\\n' "$word"; done; env | grep '^E[0-9]=' | sort; echo "request $PMC_CPUS $PMC_MEMORY"\n`;

needs("micromamba").each(SEEDS)("submit file %d gives the processes that condor_submit makes", async (seed) => {
  const text = submitFile(new Random(seed));
  const folder = scratch({
    "j.sub": text,
    show: SHOW,
    more: "included = yes\n",
    items: "p\nq\n",
    "b.txt": "",
    "a.txt": "",
    "d1/x": "",
  });
  const theirs = await judge(folder, "condor_submit", "-dry-run", "-", "j.sub");
  const ours = await folder.drover(["run", "j.sub", "--keep-order", "--host-cpus", "2", "-j", "1"]);
  expect([theirs.code, ours.code], text + theirs.stderr + ours.stderr).toEqual([0, 0]);
  const expected = jobsIn(theirs.stdout).flatMap((
    { args, env, requests },
  ) => [...args.map((word) => `arg ${word}`), ...env, `request ${requests.join(" ")}`]);
  expect(ours.stdout.split("\n").slice(0, -1), text).toEqual(expected);
});
