// Jobs as detached background processes. A job's id is `pid@host`.
import { shellQuote } from "../base/shell.ts";
import {
  type Handle,
  type Manager,
  type ManagerSettings,
  mpiexecLaunch,
  type Queue,
  queueOfHost,
  thisHostTimes,
} from "../system/batch/manager.ts";

// Every process of a job inherits DROVER_ATTEMPT. It finds those that left the process group, and tells the job from
// a later process with the same pid.
const END_PROCESSES = `end_processes() {
  for signal in TERM 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 KILL KILL KILL; do
    pids=$(grep -lszxF "$(printf 'DROVER_ATTEMPT=%s\\n' "$@")" /proc/[0-9]*/environ | cut -d/ -f3)
    [ "$pids" ] || break
    kill -s $signal $pids 2>/dev/null
    sleep 0.2
  done
}`;

/**
 * Runs beside a job, in place of a scheduler. It enforces the time limit and ends what the job leaves behind. For
 * commands on other login nodes, which cannot see the processes, it touches `alive` as a heartbeat and watches for
 * `cancel`.
 */
function supervisor(seconds: number | undefined): string {
  const isLate = `[ $(($(date +%s) - began)) -gt ${
    Math.ceil(seconds ?? 0)
  } ] && echo "it reached its time limit" >>batch.log`;
  return `${END_PROCESSES}
began=$(date +%s)
while kill -0 "$2" 2>/dev/null && [ ! -e cancel ] && touch alive; do
  ${seconds ? `${isLate} && break` : ":"}
  sleep 1
done
end_processes "$1"`;
}

function markOf({ folder }: Handle): string {
  return shellQuote(folder.split("/").slice(-2).join("/"));
}

function callForEach(name: string, handles: readonly Handle[]): string {
  return handles.map((job) => `${name} ${shellQuote(job.id)} ${markOf(job)} ${shellQuote(job.folder)}`).join("\n");
}

function parseQueues(found: Map<string, string>): Queue[] {
  const [cpus = 1, kilobytes = 0, gpus = 0] = found.get("machine")!.trim().split("\n").map(Number);
  return [queueOfHost(cpus, Math.floor(kilobytes / 1024), gpus)];
}

export function shellManager(settings: ManagerSettings): Manager {
  return {
    kind: "fork",
    // nproc would answer with OpenMP's thread count.
    describe: `echo @@machine; unset OMP_NUM_THREADS OMP_THREAD_LIMIT; nproc || exit
awk '/^MemTotal/ { print $2 }' /proc/meminfo; ls /proc/driver/nvidia/gpus 2>/dev/null | wc -l`,
    parseQueues,
    directives: () => [],
    submit: ({ seconds }) =>
      `mark=$(basename "$(dirname "$PWD")")/\${PWD##*/}; touch alive
unset DROVER_ATTEMPT
DROVER_ATTEMPT=$mark setsid $(sed -n '1s/^#!//p' job.sh) ./job.sh </dev/null >>batch.log 2>&1 &
job=$!
setsid /bin/sh -c ${shellQuote(supervisor(seconds))} drover-supervisor "$mark" $job </dev/null >/dev/null 2>&1 &
echo "$job@$(uname -n)"`,
    diagnose: () => ({ isTemporary: false }),
    query: (handles) =>
      `here=$(uname -n)
check() {
  if grep -qszxF "DROVER_ATTEMPT=$2" "/proc/\${1%@*}/environ"; then echo "$1"
  elif [ "\${1#*@}" = "$here" ]; then [ -z "$(find "$3/alive" -newermt '-3 seconds' 2>/dev/null)" ] || echo "$1"
  elif [ "$(find "$3/alive" -mmin -3 2>/dev/null)" ]; then echo "$1"
  fi
}
${callForEach("check", handles)}`,
    parseListings: (text) => new Map(text.split("\n").map((id) => [id, { ended: false }])),
    cancel: (handles) =>
      `${END_PROCESSES}
groups=
stop() {
  touch "$3/cancel"
  if grep -qszxF "DROVER_ATTEMPT=$2" "/proc/\${1%@*}/environ"; then groups="$groups -\${1%@*}"; fi
}
${callForEach("stop", handles)}
[ -z "$groups" ] || kill -s TERM -- $groups
end_processes ${handles.map(markOf).join(" ")}
[ -z "$groups" ] || kill -s KILL -- $groups 2>/dev/null; true`,
    ownId: "$$@$(uname -n)",
    listHosts: ({ cpus }) => thisHostTimes(cpus ?? 1),
    launch({ cpus }, ranks) {
      if (ranks === "per-host") return { prepare: "", command: "" };
      const { prepare, command } = mpiexecLaunch(
        settings.mpiRunCmd,
        `${settings.mpiArgs ?? ""} -n ${cpus}`.trim(),
      );
      // Open MPI counts cores where matchmaking counts hardware threads.
      return { prepare: `${prepare}\nexport OMPI_MCA_rmaps_base_oversubscribe=1`, command };
    },
  };
}
