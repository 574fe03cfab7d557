// Runs the host script, and at the end of the run ends the daemons that it left.
import { signalGroup } from "../../../ffi/process.ts";
import { EncodedEnvironment } from "../../../ffi/strings.ts";
import { currentTime, sleepSync } from "../../base/clock.ts";
import { Signal, statusOfExit } from "../../base/status.ts";
import type { Runner } from "../../engine/worker/runner.ts";
import type { RunnerContext } from "./context.ts";
import { isGroupAlive } from "./groups.ts";
import { explainStartFailure } from "./start-failure.ts";

const DAEMON_GRACE_SECONDS = 5;
const STDERR = 2;

export function hostScriptRunner({ children, environment: { inherited } }: RunnerContext): Runner {
  let group: number | undefined;
  return {
    start({ argv }, complete) {
      try {
        const launch = {
          argv,
          environment: new EncodedEnvironment(inherited),
          addedVariables: [],
          outputs: [STDERR, STDERR],
        };
        group = children.start(launch, ({ status }) => complete({ status })).group;
      } catch (error) {
        complete({ status: statusOfExit(1), reason: `Unable to exec host script: ${explainStartFailure(error)}` });
      }
      return { signal: (signal) => void (group !== undefined && signalGroup(group, signal)) };
    },
    close() {
      if (group === undefined || !signalGroup(group, Signal.terminate)) return;
      const killAt = currentTime() + DAEMON_GRACE_SECONDS;
      while (isGroupAlive(group) && currentTime() < killAt) sleepSync(0.01);
      signalGroup(group, Signal.kill);
    },
  };
}
