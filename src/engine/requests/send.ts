// The client's side of FILE.requests: hands a request to whichever process runs the workflow, and waits for its answer.
import type { Buffer } from "node:buffer";
import { randomUUID } from "node:crypto";
import { chmodSync, chownSync, existsSync, lstatSync, mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { currentTime } from "../../base/clock.ts";
import { causeOf, DroverError, errorCode, Refusal, trying } from "../../base/errors.ts";
import { printMessage } from "../../base/print.ts";
import { splitFrame } from "../../system/frames.ts";
import { describeHolder, type Holder } from "../../system/lock/holder.ts";
import { realDisk } from "../state/disk.ts";
import { liveOwner } from "../state/owner.ts";
import { removeIfEmpty } from "../../base/folders.ts";
import type { StatePaths } from "../state/paths.ts";
import {
  addressOf,
  ANSWER_SUFFIX,
  folderModeIn,
  publish,
  REQUEST_SUFFIX,
  whyUntrusted,
} from "../state/request-folder.ts";
import { awaitCoordinator } from "../state/succession.ts";
import { encodeMessage, parseHead } from "./message.ts";
import { AdditionRefusal, type Answers, type ClientRequest, type ErrorAnswer, REQUESTS_VERSION } from "./requests.ts";

const POLL_SECONDS = 0.025;
/** After this long the user is told what the wait is for. */
const SLOW_SECONDS = 5;
const PRIVATE_MODE = 0o700;
const SIGNALS = ["SIGHUP", "SIGINT", "SIGTERM"] as const;

export type ReceivedAnswer<Kind extends keyof Answers> = Answers[Kind] & { readonly data: Buffer };

/** For a client who is not the run's user, since the run could not look into a private folder of theirs. */
function shareWith(user: number, folder: string): void {
  if (process.getuid!() === 0) return chownSync(folder, user, -1);
  const above = statSync(dirname(folder)), mode = folderModeIn(above);
  if (process.getgroups!().includes(above.gid)) chownSync(folder, -1, above.gid);
  chmodSync(folder, mode);
  if (mode !== PRIVATE_MODE && !whyUntrusted(folder, lstatSync(folder))) return;
  removeIfEmpty(folder);
  throw new DroverError(`in ${resolve(dirname(folder))}, only the user who started a run can reach it`);
}

function makeFolder({ requests: folder, owner }: StatePaths): void {
  try {
    mkdirSync(folder, { mode: PRIVATE_MODE });
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
    const objection = whyUntrusted(folder, lstatSync(folder));
    if (objection) throw new DroverError(`the run takes no requests from ${folder}, since ${objection}; remove it`);
    return;
  }
  const user = statSync(owner, { throwIfNoEntry: false })?.uid;
  if (user !== undefined && user !== process.getuid!()) shareWith(user, folder);
}

/** Another client may remove the folder just as this one has found it there, or be using it as a private one. */
async function post(paths: StatePaths, path: string, message: Uint8Array): Promise<void> {
  for (const end = currentTime() + SLOW_SECONDS;; await setTimeout(1000 * POLL_SECONDS)) {
    let hasFolder = false;
    try {
      makeFolder(paths);
      hasFolder = true;
      return publish(path, message);
    } catch (error) {
      const mayPass = errorCode(error) === "ENOENT" || (errorCode(error) === "EACCES" && hasFolder);
      if (mayPass && currentTime() < end) continue;
      throw error instanceof DroverError
        ? error
        : new DroverError(`cannot reach the run through ${paths.requests}: ${causeOf(error)}`);
    }
  }
}

function readAnswer(path: string): Buffer | undefined {
  realDisk.refresh(dirname(path));
  return trying(`read ${path}`, () => lstatSync(path, { throwIfNoEntry: false }) && readFileSync(path));
}

/** Undefined if the owner goes without having answered, or somebody removes the request. */
async function exchange(
  paths: StatePaths,
  owner: Holder,
  message: Uint8Array,
  patience: number,
): Promise<Buffer | undefined> {
  const stem = join(paths.requests, addressOf(owner) + randomUUID());
  const withdraw = (): void =>
    trying(`tidy ${paths.requests}`, () => {
      for (const suffix of [REQUEST_SUFFIX, ANSWER_SUFFIX]) rmSync(stem + suffix, { force: true });
      removeIfEmpty(paths.requests);
    });
  const onSignal = (signal: string): void => (withdraw(), void process.kill(process.pid, signal));
  await post(paths, stem + REQUEST_SUFFIX, message);
  for (const signal of SIGNALS) process.once(signal, onSignal);
  try {
    for (let start = currentTime(), hasTold = false;; await setTimeout(1000 * POLL_SECONDS)) {
      // A run may answer and end at once, so the owner is read first.
      const latest = liveOwner(paths.owner), answer = readAnswer(stem + ANSWER_SUFFIX);
      if (answer || !latest || addressOf(latest) !== addressOf(owner)) return answer;
      if (!existsSync(stem + REQUEST_SUFFIX)) return undefined;
      const waited = currentTime() - start;
      if (waited > patience) throw new DroverError(`${describeHolder(owner)} does not answer`);
      if (waited > SLOW_SECONDS && !hasTold) printMessage(`waiting for an answer from ${describeHolder(owner)}`);
      hasTold = waited > SLOW_SECONDS;
    }
  } finally {
    for (const signal of SIGNALS) process.off(signal, onSignal);
    withdraw();
  }
}

/** Undefined if no run is alive. Throws a Refusal if the run refuses it, and gives up after `patience` seconds. */
export async function sendRequest<Sent extends ClientRequest>(
  paths: StatePaths,
  request: Sent,
  patience: number = Infinity,
): Promise<ReceivedAnswer<Sent["kind"]> | undefined> {
  for (let owner; (owner = await awaitCoordinator(paths));) {
    if (!owner.protocol) {
      throw new DroverError(`${describeHolder(owner)} is an older drover, which takes no requests`);
    }
    const answer = await exchange(
      paths,
      owner,
      encodeMessage({ version: REQUESTS_VERSION, id: 1, ...request }),
      patience,
    );
    if (!answer) continue;
    const [head, data] = splitFrame(answer) ?? [];
    if (!head) throw new DroverError(`the answer of ${describeHolder(owner)} is damaged`);
    const fields = parseHead(head), { error, problems }: Partial<ErrorAnswer> = fields;
    if (error !== undefined) throw problems ? new AdditionRefusal(problems) : new Refusal(error);
    return { ...fields, data } as ReceivedAnswer<Sent["kind"]>;
  }
  return undefined;
}
