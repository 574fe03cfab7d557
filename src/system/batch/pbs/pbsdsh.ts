// Starts a process of an elastic run on each host of a PBS job, with no MPI.
//
// pbsdsh cannot be relied on to pass on the script's folder, variables and streams, or the program's exit code. So the
// script runs the first host's process itself, and the others get what they lack from a file in the working folder.
import { shellQuote } from "../../../base/shell.ts";
import type { LaunchLine } from "../manager.ts";

/** PBS or the host itself sets these anew on each host. */
const OWN_TO_A_HOST = "PBS_NODENUM PBS_VNODENUM PBS_TASKNUM PBS_MOMPORT HOSTNAME CUDA_VISIBLE_DEVICES";

/** `pbsdsh` is shell text. Without -n it would start a process for each line of the node file, and so for each CPU. */
export function pbsdshLaunch(pbsdsh: string): LaunchLine {
  const script = `unset drover_on_each_host
command -v ${pbsdsh} >/dev/null || { echo "drover: pbsdsh was not found; give the site a pbs_path" >&2; exit 127; }
others=$(awk "!seen[\\$1]++ && NR > 1 { print NR - 1 }" "$PBS_NODEFILE") || exit
start=$(mktemp "$PWD/.drover-start.XXXXXX") || exit
trap : TERM HUP USR1
export DROVER_ON_EACH_HOST=1
(unset ${OWN_TO_A_HOST}; export -p; cat) >"$start" <<"END" || exit
cd "$1" || exit
[ ! -f "$2" ] || exec >>"$2"
[ ! -f "$3" ] || exec 2>>"$3"
shift 3
exec "$@"
END
out=$(readlink /proc/$$/fd/1) err=$(readlink /proc/$$/fd/2)
for index in $others; do ${pbsdsh} -n "$index" -- /bin/sh "$start" "$PWD" "$out" "$err" "$@" & done
"$@"
code=$?
wait
rm -f "$start"
exit $code`;
  return {
    prepare: `export drover_on_each_host=${shellQuote(script)}`,
    command: `/bin/sh -c "$drover_on_each_host" drover`,
  };
}
