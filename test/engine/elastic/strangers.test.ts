import { expect } from "bun:test";
import { chmodSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import process from "node:process";
import { makeSecret } from "../../../src/system/network/secret.ts";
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

/** Asks to join, properly but for its key, and again with any session ticket that it was given. */
const APPLICANT = `
import { readFileSync } from "node:fs";
import { connect } from "node:tls";
import { encodeToCoordinator } from "${ROOT}/src/engine/transport/wire.ts";
import { frameOf } from "${ROOT}/src/system/network/frames.ts";
const offer = { name: "x", cpus: 1, memory: 1, slots: 1, gpuCount: 0, gpuNames: [] };
const join = frameOf(encodeToCoordinator({ kind: "join", process: { host: "x", pid: 1 }, offer, secondsLeft: 1e6,
  idleTimeout: 1e6, hasWorked: false, continues: false, inherited: [] }));
const apply = (options) => new Promise((done) => {
  let session;
  const socket = connect({ host: "127.0.0.1", port: Number(process.argv[2]), ...options, rejectUnauthorized: false });
  socket.on("error", () => {}).on("session", (ticket) => session = ticket).write(join);
  socket.on("data", () => done(true)).on("close", () => done(session && !options.session ? apply({ session }) : false));
});
const [own, other] = ["w.dag.secret", "other.json"].map((path) => JSON.parse(readFileSync(path, "utf8")));
console.log(JSON.stringify([await apply({}), await apply(other), await apply(own)]));
process.exit();
`;

elasticTest("only the run's key opens the door, whatever else the host is set to trust", async () => {
  const other = makeSecret();
  const files = { "w.dag": gates(["a"]), "applicant.ts": APPLICANT, "other.json": JSON.stringify(other) };
  const folder = elasticFolder({ ...files, "other.pem": other.cert }, await rig());
  const trust = ["NODE_EXTRA_CA_CERTS=other.pem", "SSL_CERT_FILE=other.pem", "NODE_USE_SYSTEM_CA=1"];
  const lax = ["env", ...trust, "NODE_TLS_REJECT_UNAUTHORIZED=0", DROVER];
  const first = folder.join("first", ["w.dag"], await rig(), lax);
  await folder.taskOf("first");
  const port = `${folder.owner().elastic.port}`;
  const { stdout, stderr } = await (await rig()).run([process.execPath, "applicant.ts", port], { cwd: folder.dir });
  expect(stdout, stderr).toBe("[false,false,true]\n");
  folder.write("go", "");
  expect(await codesOf(first)).toEqual([0]);
});

/** Stands in for a coordinator. It has another key, and lets anybody in. */
const IMPOSTOR = `
import { readFileSync } from "node:fs";
import { createServer } from "node:tls";
const server = createServer(JSON.parse(readFileSync("other.json", "utf8")), (socket) => {
  socket.on("error", () => {}).on("data", () => console.error("joined"));
}).listen(0, "127.0.0.1", () => console.error(server.address().port));
`;

elasticTest("a worker says nothing to a coordinator that lacks the run's key", async () => {
  const other = makeSecret();
  const files = { "w.dag": gates(["a"]), "impostor.ts": IMPOSTOR, "other.json": JSON.stringify(other) };
  const folder = elasticFolder({ ...files, "other.pem": other.cert }, await rig());
  const first = folder.join("first");
  await folder.taskOf("first");
  const impostor = (await rig()).run([process.execPath, "impostor.ts"], { cwd: folder.dir });
  const port = Number(await until(() => impostor.stderrSoFar())), owner = folder.owner();
  writeFileSync(folder.path("copy.secret"), folder.read("w.dag.secret"), { mode: 0o600 });
  const lax = ["env", "NODE_EXTRA_CA_CERTS=other.pem", "NODE_TLS_REJECT_UNAUTHORIZED=0", DROVER];
  const renew = () => {
    const record = { ...owner, heartbeat: Date.now() / 1000, elastic: { ...owner.elastic, port } };
    folder.write("draft", JSON.stringify(record));
    renameSync(folder.path("draft"), folder.path("copy.owner"));
  };
  renew();
  const worker = folder.join("worker", ["w.dag", "--name", "copy"], await rig(), lax);
  await until(
    () => (renew(), worker.stderrSoFar().includes("cannot reach") || impostor.stderrSoFar().includes("joined")),
  );
  impostor.child.kill();
  expect((await impostor).stderr).not.toContain("joined");
  folder.write("go", "");
  expect(await codesOf(first)).toEqual([0]);
});

elasticTest("a file of the user's that has the secret's name is left alone", async () => {
  const folder = elasticFolder({ "w.dag": "TASK a true\n", "api.secret": "my token\n" }, await rig());
  const { code, stderr } = await folder.join("x", ["w.dag", "--name", "api"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("api.secret, which holds something else")]);
  expect(folder.read("api.secret")).toBe("my token\n");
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
