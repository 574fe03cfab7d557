import { expect, test } from "bun:test";
import { matchSites, matchTogether } from "../../../src/languages/jdl/match.ts";
import { load } from "./support.ts";

const site = (name, cpus, more = {}) => ({
  name,
  attributes: {
    GlueCEUniqueID: `${name}.example/slurm-main`,
    GlueCEStateStatus: "Production",
    GlueCEInfoTotalCPUs: cpus,
    GlueCEStateFreeCPUs: cpus,
    GlueHostArchitectureSMPSize: 4,
    GlueCEStateEstimatedResponseTime: 0,
    ...more,
  },
});
const SITES = [
  site("small", 4, { Speed: 9, GPUsPerHost: 2 }),
  site("large", 64, { Speed: 1, GlueHostApplicationSoftwareRunTimeEnvironment: ["MPICH", "root6"] }),
  site("busy", 16, { GlueCEStateEstimatedResponseTime: 60 }),
  site("away", 512, { GlueCEStateStatus: "Draining" }),
];
const job = (text, options) => load(`Executable = "/bin/true"; ${text}`, options).node(0);
const names = ({ matches }) => matches.map(({ candidate }) => candidate.name).join(" ");

test.each([
  ["", "large small busy"],
  ["Rank = other.Speed", "small large busy"],
  ["DefaultRank = other.TotalCPUs == 16", "busy large small"],
  ["Least = 2 * 8; Requirements = FreeCPUs >= Least", "large busy"],
  ["Requirements = other.Speed > 0", "large small"],
  ["Requirements = 1", ""],
  ["CpuNumber = 20", "large"],
  ["HostNumber = 2", "large busy"],
  ["GPUNumber = 1", "small"],
  ['JobType = "MPICH"; NodeNumber = 2', "large"],
  ['Tags = "ROOT6"', "large"],
  ['Site = {"small", "busy"}; BannedSites = "busy"', "small"],
  ['SubmitTo = "busy.example/slurm-main"; Requirements = false', "busy"],
])("ranks the sites for %j", (text, expected) => expect(names(matchSites(job(text), SITES))).toBe(expected));

test("names the first clause that was not true", () => {
  const match = matchSites(job("Requirements = other.TotalCPUs > 4 && other.Sped > 5"), SITES.slice(0, 2));
  expect(match).toMatchObject({
    refused: [{ clause: "other.TotalCPUs > 4", value: "false" }, { clause: "other.Sped > 5", value: "undefined" }],
    unknownAttributes: ["Sped"],
    mayChange: false,
  });
});

test.each([
  ["other.FreeCPUs > 1000", true],
  ["time() < 0", true],
  ["other.TotalCPUs > 100", true],
  ["other.TotalCPUs > 1000", false],
])("whether waiting may help %s", (text, expected) => {
  expect(matchSites(job(`Requirements = ${text}`), SITES)).toMatchObject({ matches: [], mayChange: expected });
});

test("sites already tried come last, and --ignore-requirements lets all qualify", () => {
  const ignoring = job('Requirements = false; SubmitTo = "grid"', { ignoreRequirements: true });
  expect(names(matchSites(ignoring, SITES, { tried: ({ name }) => name === "large" }))).toBe("small busy large");
});

test("FuzzyRank favours high ranks and still tries the others", () => {
  const fuzzy = job("Rank = other.TotalCPUs; FuzzyRank = true");
  let seed = 1;
  const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
  const firsts = Array.from({ length: 300 }, () => matchSites(fuzzy, SITES, { random }).matches[0].candidate.name);
  const { large, busy, small } = Object.groupBy(firsts, (name) => name);
  expect(large.length).toBeGreaterThan(busy.length);
  expect(busy.length).toBeGreaterThan(small.length);
});

test("collocated nodes get the sites that suit them all", () => {
  expect(names(matchTogether([job("CpuNumber = 8"), job("Requirements = other.TotalCPUs < 20")], SITES))).toBe("busy");
});
