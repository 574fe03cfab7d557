// From Ready to Scheduled: copies the inputs and gives the job to the manager. Every step may be repeated.
import { DroverError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { installDrover } from "../install.ts";
import { schedulerPeriod } from "../resource.ts";
import { runOrThrow, sections, Unreachable } from "../session.ts";
import type { Site } from "../site.ts";
import { upload } from "../transfer.ts";
import { attemptScript, parseNotes, withModules } from "./attempt-script.ts";
import { stageCheckpoint } from "./checkpoints.ts";
import { CONSOLE_FILES } from "./console-script.ts";
import { failAttempt, keepFromStarting, siteOf } from "./ending.ts";
import { isFleet, type JobRecord, moveTo, needsDrover, now, requestOf } from "./record.ts";
import { jobPath, namesIn, saveJob } from "./store.ts";

/** Waits for an earlier hand-over that is still under way, although the process that began it was killed. */
export const AWAIT_HAND_OVER = `tries=0
while [ ! -s handle ] && [ $((tries += 1)) -le 600 ] && kill -0 "$(readlink submitter)" 2>/dev/null; do sleep 0.2; done`;

async function stage(job: JobRecord, site: Site): Promise<void> {
  const { spec, id } = job, { folder, workFolder, home } = job.attempts.at(-1)!, { session, resource } = site;
  const [quotedFolder, quotedWork] = [shellQuote(folder), shellQuote(workFolder)];
  const enter = `umask 077 && mkdir -p ${quotedFolder} && cd ${quotedFolder}`;
  if (spec.takeOver) {
    const old = shellQuote(spec.takeOver);
    const move = `${enter} && { [ -d work ] || mv ${old} work; } && { [ -e ${old} ] || ln -s ${quotedWork} ${old}; }`;
    await runOrThrow(session, "take over the earlier job's folder", move);
  }
  // A workflow's later allocations must not overwrite what the earlier ones made.
  const isCopied = spec.workflow && job.attempts.slice(0, -1).some(({ staged }) => staged);
  if (!isCopied && namesIn(jobPath(id, "input")).length > 0) await upload(session, jobPath(id, "input"), workFolder);
  const drover = needsDrover(spec) ? await installDrover(site, home) : [];
  const info = resource.manager.saveJobInfo && JSON.stringify({ id, note: spec.note, ...spec.description }, null, 1);
  const steps = [
    `${enter} && mkdir -p ${quotedWork} && { [ -e work ] || ln -s ${quotedWork} work; }`,
    `printf %s ${shellQuote(attemptScript(job, drover))} >job.sh && touch status stdout stderr batch.log`,
    ...spec.description.interactive ? [`touch ${CONSOLE_FILES}`] : [],
    ...info ? [`printf '%s\\n' ${shellQuote(info)} >job.json`] : [],
    ...spec.siteStaging ? [`cd ${quotedWork} && {\n${spec.siteStaging}\n}`] : [],
  ];
  await runOrThrow(session, `prepare ${folder}`, steps.join(" &&\n"));
  if (spec.description.checkpoint) await stageCheckpoint(job, session, drover);
}

/** Gives the scheduler's id for the job, or else its complaint. */
async function submit(
  job: JobRecord,
  { session, manager, resource }: Site,
): Promise<{ id?: string; complaint: string }> {
  const { folder, queue } = job.attempts.at(-1)!, enter = `cd ${shellQuote(folder)} || exit`;
  const before = withModules(resource.manager.preSubmCmd ? [resource.manager.preSubmCmd] : []);
  // The answer goes to a file first, so that it survives a dropped connection.
  const reply = await session.run(`trap '' HUP PIPE; ${enter}
${AWAIT_HAND_OVER}
if [ ! -s handle ] && [ ! -d started ]; then
  ln -sf $$ submitter
  if (
    trap - HUP PIPE
    ${
    before.map((line) => `{ ${line}\n} >/dev/null || { echo "pre_subm_cmd exited with code $?"; exit 1; }`).join("\n")
  }
    ${enter}
    ${manager.submit(requestOf(job.id, job.spec), queue)}
  ) </dev/null >answer 2>complaint; then tail -n 1 answer >handle.new; mv handle.new handle; fi
  rm -f submitter
fi
echo @@handle; cat handle; echo
echo @@complaint; cat complaint answer; echo
echo @@status; cat status; echo`);
  const found = sections(reply.stdout);
  const id = /^\d\S*$/.exec(found.get("handle")?.trim() ?? "")?.[0] ??
    parseNotes(found.get("status") ?? "").started?.batchId;
  const complaint = (found.get("complaint") ?? reply.stderr).trim().split(/\s*\n\s*/).slice(-4).join("; ");
  return { id, complaint: complaint || "it gave no job id" };
}

async function stageOrFail(job: JobRecord, site: Site): Promise<void> {
  try {
    await stage(job, site);
  } catch (error) {
    if (error instanceof Unreachable || !(error instanceof DroverError)) throw error;
    return failAttempt(job, error.message, { stage: "staging", deep: false });
  }
  job.attempts.at(-1)!.staged = true;
  if (job.spec.stageOnly) moveTo(Object.assign(job, { exitCode: 0 }), "Done (Success)");
  else if (isFleet(job.spec)) moveTo(job, "Scheduled");
}

export async function handOver(job: JobRecord): Promise<void> {
  const site = siteOf(job), attempt = job.attempts.at(-1)!;
  if (!attempt.staged) {
    await stageOrFail(job, site);
    saveJob(job);
    if (job.state !== "Ready") return;
  }
  const time = now(), { id, complaint } = await submit(job, site);
  const { isTemporary, hint } = site.manager.diagnose(complaint), cause = hint ? `${complaint} (${hint})` : complaint;
  if (id !== undefined) {
    attempt.batchId = id;
    moveTo(job, "Scheduled", undefined, time);
  } else if (isTemporary) {
    job.notBefore = now() + schedulerPeriod(site.resource);
    job.reason = `waiting for ${attempt.site} to take the job: ${cause}`;
  } else {
    // A failure that drover does not recognise may have queued the job all the same. If it has begun, the next pass finds it.
    if (!await keepFromStarting(job)) return;
    failAttempt(job, `${attempt.site} refused the job: ${cause}`, { stage: "staging", deep: false });
  }
  saveJob(job);
}
