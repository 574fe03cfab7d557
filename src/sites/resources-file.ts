// Reads and writes GridMD's resources.xml.
import { XMLBuilder, XMLParser, XMLValidator } from "fast-xml-parser";
import { DroverError, Refusal, withContext } from "../base/errors.ts";
import { parseInteger } from "../base/units.ts";
import { expressionData } from "../languages/classad/data.ts";
import { BATCH_SYSTEMS } from "../system/batch/systems.ts";
import { MANAGER_TYPES, type Resource, SESSION_TYPES, type SiteAttribute } from "./resource.ts";

interface Element {
  name: string;
  attributes: Record<string, string>;
  children: Element[];
  text: string;
  offset: number;
}

type Kind = "text" | "count" | "boolean" | "milliseconds" | "password" | "unmapped" | "ignored";
type Warn = (element: Element, text: string) => void;

function kinds(names: Partial<Record<Kind, string>>): Map<string, Kind> {
  return new Map(
    Object.entries(names).flatMap(([kind, list]) => list.split(/\s+/).map((name) => [name, kind as Kind])),
  );
}

const SESSION = kinds({
  text: "host login rem_tmp_dir home_dir rem_perm_dir ssh_args ssh_path privkey key_path knownhosts host_accept",
  count: "port conn_att_num",
  boolean: "local_remove dump_commands",
  milliseconds: "ssh_timeout_ms",
  password: "password pw privkey_pass",
  unmapped: `scp_path log_verbosity conn_retry_delay read_att_num plink_args plink_path pscp_path plink_att_num
    plink_retry_delay`,
  ignored: "type timing home_dir_win bash_path",
});
const MANAGER = kinds({
  text: [
    "pre_subm_cmd init_job_cmd end_job_cmd job_name_prefix mpi_run_cmd mpi_args",
    ...BATCH_SYSTEMS.flatMap(({ settings }) => settings),
  ].join(" "),
  count: "jobs_limit open_jobs_limit",
  boolean: "save_job_info mpi_enabled",
  milliseconds: "wait_delay wait_timeout",
  ignored: "type timing script_type stat_read_delay stat_read_ntries kill_delay kill_ntries",
});
const APPLICATION = kinds({ text: "name progdir prefix postfix" });

const METADATA = XMLParser.getMetaDataSymbol() as unknown as symbol;
const camelCase = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());

// deno-lint-ignore no-explicit-any
function toElements(nodes: any[]): Element[] {
  return nodes.filter((node) => !("#text" in node)).map((node) => {
    const name = Object.keys(node).find((key) => key !== ":@")!;
    const attributes = Object.entries<string>(node[":@"] ?? {}).map((
      [key, value],
    ) => [key.toLowerCase(), value.trim()]);
    return {
      name: name.toLowerCase(),
      attributes: Object.fromEntries(attributes),
      children: toElements(node[name]),
      text: node[name].map((child: Record<string, string>) => child["#text"] ?? "").join("").trim(),
      offset: node[METADATA]?.startIndex ?? 0,
    };
  });
}

function parseXml(text: string, file: string): Element[] {
  const verdict = XMLValidator.validate(text);
  if (verdict !== true) throw new Refusal(`${file}:${verdict.err.line}:${verdict.err.col ?? 1}: ${verdict.err.msg}`);
  const parser = new XMLParser({
    preserveOrder: true,
    captureMetaData: true,
    ignoreAttributes: false,
    attributeNamePrefix: "",
    ignoreDeclaration: true,
    ignorePiTags: true,
    parseTagValue: false,
    trimValues: false,
    htmlEntities: true,
  });
  try {
    return toElements(parser.parse(text));
  } catch (error) {
    throw new Refusal(`${file}: ${(error as Error).message}`);
  }
}

function parseBoolean(text: string): boolean {
  if (!/^(true|false|yes|no|1|0)$/i.test(text)) throw new Refusal(`'${text}' is neither true nor false`);
  return /^(true|yes|1)$/i.test(text);
}

function named<T>(name: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw withContext(name, error);
  }
}

/** Attributes come first, so that a child element of the same name wins. */
function readSettings(element: Element, known: Map<string, Kind>, warn: Warn): Record<string, unknown> {
  const settings: Record<string, unknown> = {};
  const attributes = Object.entries(element.attributes).map(([name, text]) => ({ ...element, name, text }));
  for (const setting of [...attributes, ...element.children]) {
    const { name, text } = setting, kind = known.get(name), key = camelCase(name);
    if (!kind) warn(setting, `unknown setting '${name}' in <${element.name}>`);
    else if (text === "") continue;
    else if (kind === "password") warn(setting, `'${name}' is ignored: passwords are never used, so set up an SSH key`);
    else if (kind === "unmapped") warn(setting, `'${name}' is ignored: it has no counterpart in the system's ssh`);
    else if (kind === "text") settings[key] = text;
    else if (kind === "boolean") settings[key] = named(name, () => parseBoolean(text));
    else if (kind !== "ignored") {
      settings[key] = named(name, () => parseInteger(text, 0)) / (kind === "count" ? 1 : 1e3);
    }
  }
  return settings;
}

function onlyChild(resource: Element, name: string): Element {
  const found = resource.children.filter((child) => child.name === name);
  if (found.length !== 1) throw new Refusal(`it needs one <${name}>, and has ${found.length}`);
  return found[0]!;
}

function typeOf<T extends string>(element: Element, types: readonly T[]): T {
  const type = types.find((known) => known === element.attributes.type?.toLowerCase());
  if (type) return type;
  throw new Refusal(`<${element.name}> has the type '${element.attributes.type ?? ""}'; known are ${types.join(", ")}`);
}

function readAttribute({ attributes: { name = "", queue }, text }: Element): SiteAttribute {
  if (!/^[a-z_]\w*(\.[a-z_]\w*)*$/i.test(name)) throw new Refusal(`'${name}' is not a name for an <attribute>`);
  expressionData(text, name);
  return { name, expression: text, ...queue && { queue } };
}

function readResource(element: Element, warn: Warn): Resource {
  const [sessionElement, managerElement] = [onlyChild(element, "session"), onlyChild(element, "job_manager")];
  const session: Resource["session"] = {
    type: typeOf(sessionElement, SESSION_TYPES),
    ...readSettings(sessionElement, SESSION, warn),
  };
  const isHere = ["unix", "mingw", "cmd"].includes(session.type);
  if (!isHere && !session.host) throw new Refusal("its <session> has no host");
  if (session.hostAccept && !/^(known|new|changed|all)$/i.test(session.hostAccept)) {
    throw new Refusal(`host_accept: '${session.hostAccept}' is not known, new, changed or all`);
  }
  const timings = [sessionElement, managerElement].map(({ attributes }) => attributes.timing || "no");
  const resource: Resource = {
    name: element.attributes.name || session.host || "localhost",
    active: named("active", () => parseBoolean(element.attributes.active || "1")),
    session,
    manager: { type: typeOf(managerElement, MANAGER_TYPES), ...readSettings(managerElement, MANAGER, warn) },
    ...timings.some((text) => named("timing", () => parseBoolean(text))) && { timing: true },
  };
  for (const name of Object.keys(element.attributes)) {
    if (name !== "name" && name !== "active") warn(element, `unknown setting '${name}' in <resource>`);
  }
  for (const child of element.children) {
    if (child.name === "application") resource.application = readSettings(child, APPLICATION, warn);
    else if (child.name === "tags") (resource.tags ??= []).push(...child.text.split(/[\s,]+/).filter(Boolean));
    else if (child.name === "attribute") (resource.attributes ??= []).push(readAttribute(child));
    else if (child !== sessionElement && child !== managerElement) {
      warn(child, `unknown setting '${child.name}' in <resource>`);
    }
  }
  return resource;
}

/** A faulty resource is skipped with a warning; only a file that is no resources file at all is refused. */
export function parseResources(source: string, file: string): { resources: Resource[]; warnings: string[] } {
  const text = source.replace(/\r\n?/g, "\n");
  // Blank lines before the declaration are not XML, but pasted files have them.
  const root = parseXml(text.replace(/^(\s+)(<\?xml[^>]*>)/, "$2$1"), file)[0];
  if (root?.name !== "flowgraph") throw new Refusal(`${file}:1: the outermost element must be <flowgraph>`);
  const resources = new Map<string, Resource>(), warnings: string[] = [];
  const warn: Warn = (element, message) =>
    warnings.push(`${file}:${text.slice(0, element.offset).split("\n").length}: ${message}`);
  for (const element of root.children.filter(({ name }) => name === "scheduler").flatMap(({ children }) => children)) {
    if (element.name !== "resource") {
      warn(element, `unknown setting '${element.name}' in <scheduler>`);
      continue;
    }
    try {
      const resource = readResource(element, warn);
      if (resource.name === "local") throw new Refusal("the name 'local' is reserved for this machine");
      if (resources.has(resource.name)) throw new Refusal(`the name '${resource.name}' is taken`);
      resources.set(resource.name, resource);
    } catch (error) {
      if (!(error instanceof DroverError)) throw error;
      warn(element, `skipping resource ${element.attributes.name ?? "without a name"}: ${error.message}`);
    }
  }
  return { resources: [...resources.values()], warnings };
}

function writeSettings(settings: object, known: Map<string, Kind>): Record<string, unknown> {
  return Object.fromEntries([...known].flatMap(([name, kind]) => {
    const value = (settings as Record<string, unknown>)[camelCase(name)];
    if (value === undefined || kind === "password") return [];
    if (name === "type" || name === "name") return [[`@_${name}`, value]];
    return [[name, kind === "milliseconds" ? Math.round(Number(value) * 1000) : value]];
  }));
}

export function formatResources(resources: readonly Resource[]): string {
  const resource = resources.map(({ name, active, timing, session, manager, application, tags, attributes }) => ({
    "@_name": name,
    "@_active": active ? "1" : "0",
    session: writeSettings(session, SESSION),
    job_manager: { ...writeSettings(manager, MANAGER), ...timing && { "@_timing": "yes" } },
    application: application && writeSettings(application, APPLICATION),
    tags: tags?.join(" "),
    attribute: attributes?.map(({ name, queue, expression }) => ({
      "@_name": name,
      ...queue && { "@_queue": queue },
      "#text": expression,
    })),
  }));
  const builder = new XMLBuilder({ ignoreAttributes: false, format: true, suppressBooleanAttributes: false });
  return `<?xml version="1.0"?>\n${builder.build({ flowgraph: { scheduler: { resource } } })}`;
}
