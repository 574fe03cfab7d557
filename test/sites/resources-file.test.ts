import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "bun:test";
import { formatResources, parseResources } from "../../src/sites/resources-file.ts";
import { resource, resourcesFile, user } from "./jobs/support.ts";
import { ROOT } from "../support/drover.ts";

const EXAMPLE = readFileSync(join(ROOT, "examples/resources.xml"), "utf8");
const parse = (text) => parseResources(text, "r.xml");

test("the example loads without a warning, and survives being saved", () => {
  const { resources, warnings } = parse(EXAMPLE);
  expect(warnings).toEqual([]);
  expect(resources.map(({ name, active }) => [name, active])).toEqual([["big", true], ["department", false], [
    "desk",
    true,
  ]]);
  expect(resources[0]).toMatchObject({
    session: { type: "ssh", host: "login.example.org", remTmpDir: "~/scratch/jobs" },
    manager: { type: "slurm", jobsLimit: 200 },
    tags: ["gromacs-2024", "python-3.12"],
  });
  expect(parse(formatResources(resources)).resources).toEqual(resources);
});

test("the resources.xml in the manual loads", () => {
  const [, xml] = /```xml\n([^]*?)```/.exec(readFileSync(join(ROOT, "docs/sites.md"), "utf8"));
  expect(parse(xml)).toMatchObject({ resources: [{ name: "big" }], warnings: [] });
});

test.each([
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["tabs and blank lines", (text) => `\n\n${text.replaceAll("  ", "\t").replaceAll("\n", "\n\n")}`],
  ["capitals", (text) => text.replace(/<\/?\w+|type="\w+"/g, (word) => word.toUpperCase())],
])("%s make no difference", (_, change) => expect(parse(change(EXAMPLE))).toEqual(parse(EXAMPLE)));

test("a faulty resource is skipped by line, a password is never kept, and the rest load", () => {
  const { resources, warnings } = parse(resourcesFile(
    '<resource name="half"><session type="unix"/></resource>',
    '<resource><session type="libssh" host="a" password=""><host>b</host><pw>secret</pw></session><job_manager type="bsh"><colour/></job_manager></resource>',
    '<resource name="b"><session type="unix"/><job_manager type="bsh"/></resource>',
    '<resource name="local"><session type="unix"/><job_manager type="bsh"/></resource>',
    '<resource name="lsf"><session type="unix"/><job_manager type="lsf"/></resource>',
    '<resource name="x"><session type="unix"/><job_manager type="bsh"/><attribute name="A">1 +</attribute></resource>',
  ));
  expect(resources.map(({ name }) => name)).toEqual(["b"]);
  expect(JSON.stringify([resources, warnings])).not.toContain("secret");
  const expected = [
    /^r.xml:1: .*job_manager/,
    /:2: 'pw'/,
    /:2: .*'colour'/,
    /:3: .*taken/,
    /:4: .*reserved/,
    /:5: .*'lsf'/,
    /:6: skipping/,
  ];
  expect(warnings).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("a file that is no resources file is refused with its line", () => {
  expect(() => parse("<flowgraph>\n<scheduler>\n</flowgraph>")).toThrow(/^r.xml:3:/);
  expect(() => parse("<html/>")).toThrow("<flowgraph>");
});

test("a file with a BOM is read, and a Windows site fails only when it is chosen", async () => {
  const xml = `\ufeff${resourcesFile(resource("old", "wsh"), resource("new", "bsh"))}`;
  const me = user({ "r.xml": xml }, { sites: null });
  const sites = await me.json(["sites", "--resources", "r.xml"]);
  expect(sites).toMatchObject([
    { name: "old", status: "Closed", problem: expect.stringContaining("Windows") },
    { name: "new", status: "Production" },
    { name: "local", active: false },
  ]);
  expect((await me.finish("--resources", "r.xml", "--", "true")).site).toBe("new");
});

test("a file above the limit is refused before it is read", async () => {
  const me = user({}, { sites: null });
  await me.run(["truncate", "-s", "100G", "huge.xml"]);
  for (const file of ["huge.xml", "/dev/zero"]) {
    const { code, stderr } = await me.drover(["sites", "--resources", file]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("larger than 4 MiB, the limit for a resources file")]);
  }
});
