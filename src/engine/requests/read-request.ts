// Checks the shape of a request, since it may come from any client.
import { Refusal } from "../../base/errors.ts";
import type { DataSpan } from "./message.ts";
import { type ClientRequest, type NewEdge, type NewTask, REQUESTS_VERSION } from "./requests.ts";

type JsonObject = Record<string, unknown>;

interface Shape<T> {
  readonly name: string;
  fits(value: unknown): value is T;
}

function shape<T>(name: string, fits: (value: unknown) => boolean): Shape<T> {
  return { name, fits: fits as Shape<T>["fits"] };
}

function listOf<T>(item: Shape<T>, name: string): Shape<T[]> {
  return shape(`a list of ${name}`, (value) => Array.isArray(value) && value.every(item.fits));
}

const TEXT = shape<string>("text without a NUL", (value) => typeof value === "string" && !value.includes("\0"));
const TEXTS = listOf(TEXT, "texts without a NUL");
const INTEGER = shape<number>("a whole number", Number.isSafeInteger);
const FLAG = shape<boolean>("true or false", (value) => typeof value === "boolean");
const OBJECTS = listOf(shape<JsonObject>("", (value) => typeof value === "object" && value !== null), "objects");
const EDGES = listOf(
  shape<NewEdge>("", (edge) => Array.isArray(edge) && TEXT.fits(edge[0]) && TEXT.fits(edge[1])),
  "[parent, child]",
);

function optional<T>(fields: JsonObject, key: string, { name, fits }: Shape<T>): T | undefined {
  const value = fields[key] ?? undefined;
  if (value === undefined || fits(value)) return value;
  throw new Refusal(`the field '${key}' must be ${name}`);
}

function required<T>(fields: JsonObject, key: string, wanted: Shape<T>): T {
  const value = optional(fields, key, wanted);
  if (value === undefined) throw new Refusal(`the field '${key}' is missing`);
  return value;
}

function readTasks(fields: JsonObject, data: Uint8Array): NewTask[] {
  const isInData = ([offset, length]: DataSpan): boolean =>
    INTEGER.fits(offset) && INTEGER.fits(length) && offset >= 0 && length >= 0 && offset + length <= data.length;
  const span = shape<DataSpan>("a span of the data", (value) => Array.isArray(value) && isInData(value as DataSpan));
  return required(fields, "tasks", OBJECTS).map((task) => {
    const [command, payload] = [optional(task, "command", TEXT), optional(task, "payload", span)];
    return {
      id: required(task, "id", TEXT),
      argv: command === undefined ? required(task, "argv", TEXTS) : undefined,
      command,
      options: optional(task, "options", TEXTS),
      program: optional(task, "program", TEXT),
      runner: optional(task, "runner", TEXT),
      payload: payload && data.subarray(payload[0], payload[0] + payload[1]),
      line: optional(task, "line", INTEGER),
    };
  });
}

/** Throws a Refusal that names what is wrong. */
export function readRequest(fields: JsonObject, data: Uint8Array): ClientRequest {
  const version = required(fields, "version", INTEGER);
  if (version !== REQUESTS_VERSION) {
    throw new Refusal(`the request is of version ${version}, and this run speaks version ${REQUESTS_VERSION}`);
  }
  const kind = required(fields, "kind", TEXT);
  switch (kind) {
    case "add": {
      const [edges = [], release] = [optional(fields, "edges", EDGES), optional(fields, "release", TEXTS)];
      return { kind, tasks: readTasks(fields, data), edges, release };
    }
    case "cancel":
      return { kind, tasks: required(fields, "tasks", TEXTS), ifUnstarted: optional(fields, "ifUnstarted", FLAG) };
    case "output": {
      const [attempt, stdout, stderr] = ["attempt", "stdout", "stderr"].map((key) => optional(fields, key, INTEGER));
      return { kind, task: required(fields, "task", TEXT), attempt, stdout, stderr };
    }
    case "close":
    case "stop":
      return { kind };
    default:
      throw new Refusal(`there is no request of the kind '${kind}'`);
  }
}
