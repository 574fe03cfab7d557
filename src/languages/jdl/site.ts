// Turns a site's attributes into the ClassAd record that `other.` refers to in Requirements and Rank.
import { type Attributes, recordOf } from "../classad/data.ts";
import { type Attribute, Scope } from "../classad/syntax.ts";

const OLD_NAMES = new Map([
  ["freecpus", "gluecestatefreecpus"],
  ["totalcpus", "glueceinfototalcpus"],
  ["lrmstype", "glueceinfolrmstype"],
  ["runtimeenvironment", "gluehostapplicationsoftwareruntimeenvironment"],
  ["estimatedtraversaltime", "gluecestateestimatedresponsetime"],
]);

const DEFAULTS = recordOf({
  GlueHostNetworkAdapterOutboundIP: true,
  GlueHostApplicationSoftwareRunTimeEnvironment: [],
  GPUsPerHost: 0,
  TotalHosts: { $expression: "ceiling(real(GlueCEInfoTotalCPUs) / GlueHostArchitectureSMPSize)" },
}).attributes;

export function currentName(key: string): string {
  return OLD_NAMES.get(key) ?? key;
}

export function siteScope(data: Attributes): Scope {
  const record = recordOf(data);
  const attributes = new Map<string, Attribute>(DEFAULTS);
  for (const [key, attribute] of record.attributes) attributes.set(currentName(key), attribute);
  return new Scope({ ...record, attributes }, undefined, (key) => attributes.get(currentName(key)));
}
