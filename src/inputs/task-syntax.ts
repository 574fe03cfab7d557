// Added tasks are written as the tasks of a DAG or of a list of commands are.
import type { TaskSyntax } from "../engine/requests/added-tasks.ts";
import { parseTaskOptions } from "./dag/task-options.ts";
import { commandSpec } from "./sweep/command-spec.ts";

export const TASK_SYNTAX: TaskSyntax = { parseOptions: parseTaskOptions, commandSpec };
