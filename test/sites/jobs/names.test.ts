import { expect, test } from "bun:test";
import { gate, user } from "./support.ts";

const DAG = { "w.dag": "TASK a sh -c 'echo a >>ran'\n" };

async function submitAndWait(me, ...args) {
  const { code, stdout, stderr } = await me.drover(["submit", "w.dag", ...args]);
  expect(code, stderr).toBe(0);
  return { stderr, ...await me.wait(stdout.trim()) };
}

test("--job-name only labels a job, and --name says that it also names the state", async () => {
  const me = user(DAG);
  const first = await submitAndWait(me, "--job-name", "first try/1");
  expect(first).toMatchObject({ name: "first try/1", outcome: "Done (Success)" });
  expect(first.stderr).not.toMatch(/warning|--name/);
  const named = await submitAndWait(me, "--name", "other");
  expect(named.name).toBe("other");
  expect(named.stderr).toContain("--name also names the run's state, other.rescue");
  expect(named.stderr).toContain("w.dag has state under another name, in w.dag.rescue");
  const both = await submitAndWait(me, "--name", "other", "--job-name", "label");
  expect([both.name, both.stderr.includes("warning"), me.lines("ran")]).toEqual(["label", false, ["a", "a"]]);
});

test("state that `run --name` left is found too", async () => {
  const me = user({ ...DAG, "foreign.journal": "not drover's" });
  await me.drover(["run", "w.dag", "--name", "mine"]);
  expect((await me.drover(["submit", "w.dag", "--dry-run"])).stderr).toContain("to resume that run, write --name mine");
});

test("a name that cannot hold the state is refused before there is a job", async () => {
  const me = user(DAG);
  for (const [name, cause] of [["run 1/2", "there is no folder run 1"], ["n".repeat(250), "it is too long"]]) {
    const { code, stderr } = await me.drover(["submit", "w.dag", "--name", name]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(`${cause}; --job-name`)]);
  }
  expect(await me.json(["status"])).toEqual([]);
});

test("submitting a file whose job has not ended warns", async () => {
  const me = user();
  me.write("w.txt", `${gate(me.path("go"))}\n`);
  me.write("j.jdl", `Executable = "/bin/sh"; Arguments = "${me.path("w.txt")}"`);
  const ids = [];
  for (const file of ["w.txt", "j.jdl"]) {
    const id = await me.submit(file), again = await me.drover(["submit", `./${file}`]);
    expect(again.stderr).toMatch(new RegExp(`warning: ${file} is already (queued|running) as ${id}`));
    ids.push(id, again.stdout.trim());
  }
  await me.drover(["cancel", ...ids]);
  me.write("go", "");
  const { stdout, stderr } = await me.drover(["submit", "j.jdl"]);
  expect(stderr).toBe("");
  await me.wait(stdout.trim());
});
