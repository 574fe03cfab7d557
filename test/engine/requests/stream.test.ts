// A client written from docs/protocol.md alone, against the built file.
import { describe, expect, onTestFinished, test } from "bun:test";
import { Buffer } from "node:buffer";
import { spawn, spawnSync } from "node:child_process";
import { DROVER, scratch, until } from "../../support/drover.ts";

function frame(fields) {
  const [lengths, head] = [Buffer.alloc(8), Buffer.from(typeof fields === "string" ? fields : JSON.stringify(fields))];
  lengths.writeUInt32LE(head.length);
  return Buffer.concat([lengths, head]);
}

function connect(folder, args = []) {
  const child = spawn(DROVER, ["w.dag", "--client", "3", "--host-cpus", "2", ...args], {
    cwd: folder.dir,
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  onTestFinished(() => child.kill("SIGKILL"));
  const socket = child.stdio[3].on("error", () => {}), messages = [];
  let [unread, lastId] = [Buffer.alloc(0), 0];
  socket.on("data", (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 8) {
      const dataAt = 8 + unread.readUInt32LE(0), end = dataAt + unread.readUInt32LE(4);
      if (unread.length < end) break;
      messages.push({ ...JSON.parse(unread.toString("utf8", 8, dataAt)), data: unread.subarray(dataAt, end) });
      unread = unread.subarray(end);
    }
  });
  const ends = () => messages.flatMap(({ ended = [], data }) => ended.map((end) => ({ ...end, data })));
  return {
    socket,
    messages,
    ends,
    exit: new Promise((done) => child.on("exit", done)),
    endOf: (task) => until(() => ends().find((end) => end.task === task)),
    startOf: (task) => until(() => messages.some(({ started }) => started?.includes(task))),
    ask(fields) {
      const id = ++lastId;
      socket.write(frame({ version: 1, id, ...fields }));
      return until(() => messages.find((message) => message.kind === "answer" && message.id === id));
    },
  };
}

const textOf = ({ data }, { bytes: [offset, length] }) => data.toString("utf8", offset, offset + length);
const sh = (id, script, options) => ({ id, argv: ["/bin/sh", "-c", script], options });

describe("requests over a stream", () => {
  test("tasks are added, end with their output, and block their descendants", async () => {
    const client = connect(scratch({ "w.dag": "TASK old /bin/true\n" }));
    await client.endOf("old");
    const addition = {
      kind: "add",
      tasks: [sh("child", "true"), sh("good", "echo hello"), sh("bad", "exit 3", ["--tries", "2"])],
      edges: [["old", "good"], ["bad", "child"]],
    };
    expect(await client.ask(addition)).toMatchObject({ added: 3, known: 0 });
    const good = await client.endOf("good");
    expect(textOf(good, good.stdout)).toBe("hello\n");
    expect(await client.endOf("bad")).toMatchObject({ outcome: "failed", status: 3 << 8 });
    expect(await client.endOf("child")).toMatchObject({ outcome: "blocked", cause: "bad" });
    await client.ask({ kind: "add", tasks: [sh("late", "true")], edges: [["child", "late"]] });
    expect(await client.endOf("late")).toMatchObject({ outcome: "blocked", cause: "bad" });
    expect(await client.ask(addition)).toMatchObject({ added: 0, known: 3 });
    await client.ask({ kind: "close" });
    expect(await client.exit).toBe(1);
    await until(() => client.messages.at(-1).kind === "finished");
    expect(client.messages[0]).toMatchObject({ kind: "ready", version: 1, cpus: 2 });
    expect(client.messages.at(-1).summary).toMatchObject({ total: 5, done: 2, failed: 1, blocked: 2 });
  });

  test("a refused request changes nothing, and the run goes on", async () => {
    const client = connect(scratch({ "w.dag": "" }));
    const [a, b] = [sh("a", "true"), sh("b", "true")];
    for (
      const [request, error] of [
        [{ kind: "add", tasks: [a, sh("big", "true", ["-c", "99"])] }, "task big fits no host"],
        [{ kind: "add", tasks: [a, b], edges: [["a", "b"], ["b", "a"]] }, "closes a cycle"],
        [{ kind: "add", tasks: [a], edges: [["a", "a"]] }, "closes a cycle: a -> a"],
        [{ kind: "add", tasks: [a], edges: [["x", "a"]] }, "unknown task, 'x'"],
        [{ kind: "add", tasks: [a, a] }, "twice"],
        [{ kind: "add", tasks: [sh("a b", "true")] }, "without white space"],
        [{ kind: "add", tasks: [sh("a", "true", ["--timeout", "soon"])] }, "--timeout"],
        [{ kind: "add", tasks: [{ id: "a", argv: [] }] }, "no program"],
        [{ kind: "add", tasks: [{ id: "a", argv: [1] }] }, "'argv' must be a list"],
        [{ kind: "add", tasks: [{ ...a, payload: [0, 5] }] }, "a span of the data"],
        [{ kind: "add", tasks: [{ ...a, runner: "x" }] }, "no task with a runner"],
        [{ kind: "cancel", tasks: ["a"] }, "no task 'a'"],
        [{ kind: "dance" }, "no request of the kind"],
        [{ kind: "close", version: 2 }, "speaks version 1"],
      ]
    ) expect((await client.ask(request)).error).toContain(error);
    client.socket.write(frame("{oops"));
    expect((await until(() => client.messages.find(({ id }) => id === null))).error).toContain("not JSON");
    expect(await client.ask({ kind: "add", tasks: [a, b] })).toMatchObject({ added: 2 });
    await client.ask({ kind: "close" });
    expect(await client.exit).toBe(0);
  });

  test("ifUnstarted cancels exactly the tasks that then never run, prefetched ones too", async () => {
    const folder = scratch({ "w.dag": "" }), client = connect(folder, ["-j", "1"]);
    const quick = (prefix, count) =>
      Array.from({ length: count }, (_, n) => sh(`${prefix}${n}`, "echo $PMC_TASK >> ran"));
    await client.ask({ kind: "add", tasks: quick("warm", 20) });
    await client.endOf("warm19");
    const tasks = quick("t", 400), ids = tasks.map(({ id }) => id);
    client.ask({ kind: "add", tasks });
    await client.startOf("t0");
    const { cancelled } = await client.ask({ kind: "cancel", tasks: ids, ifUnstarted: true });
    await client.ask({ kind: "close" });
    await client.exit;
    await until(() => client.messages.at(-1).kind === "finished");
    expect([...folder.lines("ran").slice(20), ...cancelled].sort()).toEqual(ids.sort());
    expect(client.ends().filter(({ outcome }) => outcome === "cancelled").length).toBe(cancelled.length);
  });

  test("a running task's output can be read, and the run stops when the stream ends", async () => {
    const folder = scratch({ "w.dag": "" }), client = connect(folder);
    await client.ask({ kind: "add", tasks: [sh("slow", "echo $$ > pid; echo one two; exec sleep 100")] });
    const answer = await until(async () => {
      const answer = await client.ask({ kind: "output", task: "slow", stdout: 4 });
      return answer.stdout?.size > 0 && answer;
    });
    expect([answer.attempt, answer.isRunning, textOf(answer, answer.stdout)]).toEqual([1, true, "two\n"]);
    expect((await client.ask({ kind: "cancel", tasks: ["slow"], ifUnstarted: true })).cancelled).toEqual([]);
    client.socket.destroy();
    expect(await client.exit).toBe(75);
    expect(() => process.kill(Number(folder.read("pid")), 0)).toThrow();
  });

  test("named pipes carry it too, and a client that has gone leaves no run behind", async () => {
    const folder = scratch({ "w.dag": "", "requests": frame({ version: 1, id: 1, kind: "close" }) });
    spawnSync("mkfifo", ["in", "out"], { cwd: folder.dir });
    const script = `exec 3<>in 4<>out; cat requests >&3; "$0" w.dag --client in,out 3>&- 4>&- && head -c 40 <&4`;
    expect((await folder.run(["bash", "-c", script, DROVER])).stdout).toContain('"kind":"ready"');
    expect((await folder.run(["bash", "-c", `exec 4<>out; "$0" w.dag --client in,out 4>&-`, DROVER])).code).toBe(75);
  });
});
