// Which names in a submit file are commands, and what becomes of each. Any other name is a macro of the user's.
import { quoted } from "../../problems.ts";
import { type FileLine, type Ignored, refuse } from "../sources.ts";
import { parseBoolean } from "./syntax.ts";

/** The commands that drover acts on, each with its other spellings. */
const SPELLINGS = {
  universe: [],
  executable: [],
  shell: [],
  arguments: ["args"],
  environment: ["env"],
  getenv: [],
  initialdir: ["initial_dir", "iwd"],
  remote_initialdir: [],
  input: ["stdin"],
  output: ["stdout"],
  error: ["stderr"],
  request_cpus: ["requestcpus", "my.requestcpus"],
  request_memory: ["requestmemory", "my.requestmemory"],
  request_gpus: ["requestgpus", "my.requestgpus"],
  priority: ["prio"],
  should_transfer_files: ["shouldtransferfiles"],
  when_to_transfer_output: ["whentotransferoutput"],
  transfer_executable: ["transferexecutable"],
  transfer_input_files: ["transferinputfiles", "transferinput"],
  public_input_files: [],
  transfer_output_files: ["transferoutputfiles", "transferoutput"],
  transfer_output_remaps: ["transferoutputremaps"],
  preserve_relative_paths: [],
  max_retries: [],
  retry_until: [],
  allowed_execute_duration: [],
  allowed_job_duration: [],
  noop_job: [],
} as const;

export type SubmitCommand = keyof typeof SPELLINGS;

const COMMANDS = new Map(
  Object.entries(SPELLINGS).flatMap(([name, others]) => [name, ...others].map((key) => [key, name as SubmitCommand])),
);

/** They would change the result, unless they are empty, false or 0. */
const UNSUPPORTED = new RegExp(
  "^((docker|container)_image|my\\.singularityimage|grid_resource|output_destination|hold|deferral_time|cron_\\w+|" +
    "(checkpoint|success|noop_job)_exit_code|noop_job_exit_signal|skip_if_dataflow|on_exit_remove|my\\.(pre|post)cmd)$",
);

/** For matchmaking, accounting, logs and the policies of a queue. */
const FOR_THE_POOL = new RegExp(
  "^(my\\.|request_|(requirements|rank|log|notification|notify_user|require_gpus|gpus_(minimum|maximum)_\\w+|" +
    "cuda_version|accounting_group\\w*|concurrency_limits\\w*|periodic_\\w+|on_exit_hold\\w*|retry_request_\\w+|" +
    "max_(idle|materialize|transfer_\\w+|job_retirement_time)|batch_name|nice_user|image_size|leave_in_queue|" +
    "job_(lease_duration|machine_attrs|max_vacate_time|ad_information_attrs)|(hold_|remove_)?kill_sig\\w*|" +
    "stream_(input|output|error)|copy_to_spool|coresize|stack_size|(use_)?x509userproxy|use_(scitokens|oauth_services)|" +
    "want_graceful_removal|submit_event_notes|log_xml|transfer_(checkpoint_files|plugins)|next_job_start_delay)$)",
);

export type CommandRole = SubmitCommand | "unsupported" | "ignored" | "macro";

const roles = new Map<string, CommandRole>(COMMANDS);

/** `key` is in lower case. */
export function roleOf(key: string): CommandRole {
  let role = roles.get(key);
  if (!role) {
    roles.set(key, role = UNSUPPORTED.test(key) ? "unsupported" : FOR_THE_POOL.test(key) ? "ignored" : "macro");
  }
  return role;
}

export function refuseUnlessOff(key: string, value: string, place: FileLine): void {
  // A job leaves the queue when it exits, unless on_exit_remove says otherwise.
  if (value === "" || parseBoolean(value) === (key === "on_exit_remove")) return;
  refuse(place, `${key.replace("my.", "+")} is not supported, and would change the result: ${quoted(value)}`);
}

export function noteIgnored(ignored: Ignored, name: string, place: FileLine): void {
  ignored.add("there is no HTCondor pool to match, log or hold a job", name.replace(/^my\./, "+"), place);
}
