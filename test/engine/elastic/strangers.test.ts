import { expect } from "bun:test";
import { chmodSync, readFileSync, statSync } from "node:fs";
import process from "node:process";
import { DROVER, ROOT, until } from "../../support/drover.ts";
import { sharedRig } from "../../support/rig.ts";
import { codesOf, elasticFolder, elasticTest, gates } from "./support.ts";

const rig = sharedRig({});

/** Runs inside the rig, against the run's own port. It prints what came back before each connection was closed. */
const VISITOR = `
import { once } from "node:events";
import { connect as connectPlain } from "node:net";
import { connect } from "node:tls";
import { makeSecret, readSecret } from "${ROOT}/src/system/network/secret.ts";
const port = Number(process.argv[2]), host = "127.0.0.1", own = readSecret("w.dag.secret");
const visit = (socket, bytes) => new Promise((done) => {
  let received = "";
  socket.on("error", () => {}).on("data", (data) => received += data).on("close", () => done(received.includes("welcome")));
  socket.write(bytes);
});
const secure = (secret) => connect({ host, port, ...secret, rejectUnauthorized: false });
const answers = await Promise.all([
  visit(connectPlain(port, host), "GET / HTTP/1.1\\r\\n\\r\\n".repeat(1000)),
  visit(secure({}), "hello"),
  visit(secure(makeSecret()), "hello"),
  visit(secure(own), Buffer.from([255, 255, 255, 127, 1, 2, 3])),
  visit(secure(own), Buffer.from([3, 0, 0, 0, 0xc1, 0xc1, 0xc1])),
]);
for (let count = 0; count < 900; count++) await once(connectPlain(port, host).on("error", () => {}).resume(), "connect");
console.error(JSON.stringify(answers));
setInterval(() => {}, 1000);
`;

elasticTest("strangers, garbage and idle connections are dropped, and the run goes on", async () => {
  const folder = elasticFolder({ "w.dag": gates(["a", "b"]), "visitor.ts": VISITOR }, await rig());
  const first = folder.join("first");
  await folder.taskOf("first");
  const visitor = (await rig()).run([process.execPath, "visitor.ts", `${folder.owner().elastic.port}`], {
    cwd: folder.dir,
  });
  expect(await until(() => visitor.stderrSoFar())).toBe("[false,false,false,false,false]\n");
  await until(async () =>
    Number((await folder.run(["sh", "-c", `ls /proc/${first.child.pid}/fd | wc -l`])).stdout) < 600
  );
  const second = folder.join("second");
  await folder.taskOf("second");
  folder.write("go", "");
  expect(await codesOf(first, second)).toEqual([0, 0]);
  expect((await first).stderr).not.toContain("warning");
  visitor.child.kill();
});

elasticTest("the secret is the owner's alone, and tasks get neither it nor a socket", async () => {
  const dag = "TASK look sh -c 'env >env; ls -l /proc/self/fd/ >fds; ./gate look'\n";
  const folder = elasticFolder({ "w.dag": dag }, await rig());
  const first = folder.join("first", ["w.dag", "-vv"]);
  await folder.taskOf("first");
  const path = folder.path("w.dag.secret"), keyLine = JSON.parse(folder.read("w.dag.secret")).key.split("\n")[2];
  expect(statSync(path).mode & 0o777).toBe(0o600);
  const seen = [
    ...["env", "w.dag.owner", "w.dag.journal"].map(folder.read),
    readFileSync(`/proc/${first.child.pid}/cmdline`),
  ];
  expect(seen.join() + first.stderrSoFar()).not.toContain(keyLine);
  expect(folder.read("fds")).not.toContain("socket");
  chmodSync(path, 0o644);
  const second = folder.join("second");
  await until(() => second.stderrSoFar().includes("w.dag.secret is open to other users"));
  folder.write("go", "");
  expect(await codesOf(first, second)).toEqual([0, 0]);
});

elasticTest("without --elastic no port is opened", async () => {
  const folder = elasticFolder({
    "w.dag": "TASK look sh -c 'cat /proc/net/tcp /proc/net/tcp6 | grep -c \" 0A \"; true'\n",
  });
  const inOwnNetwork = (...flags) => folder.run(["unshare", "-n", DROVER, "w.dag", "--name", `w${flags}`, ...flags]);
  expect([(await inOwnNetwork()).stdout, (await inOwnNetwork("--elastic")).stdout]).toEqual(["0\n", "1\n"]);
});
