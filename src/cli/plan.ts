import type { Command } from "commander";
import { Refusal } from "../base/errors.ts";
import { parseInteger } from "../base/units.ts";
import type { PlanOptions } from "../views/plan/plan.ts";
import { argument, duration, integer, size } from "./arguments.ts";
import { formatOption, limitOptions, taskRequestOptions } from "./run-options.ts";
import { addSubjectOptions } from "./status.ts";

const MOST_SIZES = 64;

function parseSizes(text: string): number[] {
  const sizes = new Set(text.split(",").map((part) => parseInteger(part.trim(), 1)));
  if (sizes.size > MOST_SIZES) throw new Refusal(`give at most ${MOST_SIZES} sizes`);
  return [...sizes].sort((left, right) => left - right);
}

export function addPlanCommand(program: Command): void {
  const command = program.command("plan")
    .summary("forecast time and core-hours on allocations of several sizes")
    .description(
      "Runs the real scheduler on a simulated clock, and no task. Each task takes its --runtime,\n" +
        "or else the time that the journal remembers from an earlier run.",
    )
    .argument("<file|name>")
    .argument("[args...]", "for a TypeScript workflow, after --")
    .option("--nodes <list>", "sizes to try, as in 1,2,4,8 (default: doubling while it pays)", argument(parseSizes))
    .option("--host-cpus <n>", "CPUs of each node (default: as many as here)", integer(1))
    .option("--host-memory <size>", "memory of each node (default: no limit)", size)
    .option("--host-gpus <n>", "GPUs of each node (default: 0)", integer(0));
  [...taskRequestOptions(), ...limitOptions(), formatOption()].forEach((option) => command.addOption(option));
  command.option(
    "--task-runtime <duration>",
    "time of tasks with no estimate (default: that of similar ones)",
    duration,
  )
    .option("--remaining", "leave out the tasks that are done, as a resumed run would");
  addSubjectOptions(command)
    .option("--json", "print a list with an object for each size")
    .addHelpText(
      "after",
      `
Examples:
  drover plan work.dag --nodes 1,2,4,8 --host-cpus 128
  drover plan commands.txt --host-cpus 64 --task-runtime 20m
  drover plan work.dag --remaining --host-cpus 128 --host-memory 256G --json`,
    )
    .action(async (file: string, args: string[], flags: PlanOptions) => {
      const [{ frontEndFor }, { plan }] = [await import("./inputs.ts"), await import("../views/plan/plan.ts")];
      const { keptInputOf, withRecordedTasks } = await import("./subject.ts");
      const frontEnd = await frontEndFor(keptInputOf(file) ?? file, flags, args);
      if (args.length > 0 && frontEnd.source.kind !== "flow") {
        throw new Refusal(`Invalid argument '${args[0]}': plan takes one file; separate sizes with commas`);
      }
      await plan(withRecordedTasks(frontEnd, flags.rescue), flags);
    });
}
