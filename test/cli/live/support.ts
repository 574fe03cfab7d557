// A run that stays alive for as long as a test wants.
import { onTestFinished } from "bun:test";
import { DROVER, scratch, until } from "../../support/drover.ts";
import { awaitFile } from "../../engine/run/modes.ts";

/** `./note` records its task in `ran`. `./hold` makes ID.started, prints a line, and another once `go` exists. */
const SCRIPTS = {
  note: '#!/bin/sh\necho "$PMC_TASK" >>ran\n',
  hold: `#!/bin/sh\necho first; echo trouble >&2; touch "$PMC_TASK.started"; ${awaitFile("go")}; echo last\n`,
};

export function liveFolder(files) {
  const folder = scratch({ ...SCRIPTS, ...files });
  return {
    ...folder,
    start(args, command = [DROVER, "--host-cpus", "2"]) {
      const running = folder.run([...command, ...args]);
      onTestFinished(() => running.child.kill("SIGKILL"));
      return running;
    },
    add: (input, ...args) => folder.drover(["add", ...args.length > 0 ? args : ["w.dag"], "-"], { input }),
    json: async (...args) => JSON.parse((await folder.drover([...args, "--json"])).stdout),
    ran: () => folder.lines("ran").sort(),
    /** Waits until the views know of it too. */
    whenRunning: (id, name = "w.dag") =>
      until(async () =>
        folder.has(`${id}.started`) && (await folder.drover(["status", name, "--task", id])).stdout.includes("running")
      ),
  };
}
