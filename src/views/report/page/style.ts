import { Markup } from "./markup.ts";

/** For the programs, and last for all the others. Red is kept for failures. */
const PALETTE = ["#3b76d1", "#f0a030", "#2aa889", "#9569d4", "#56bfe3", "#a9b83a", "#e58fc0", "#a0785a", "#98a2b0"];

export const STYLE: Markup = new Markup(`
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2330; --soft: #5d6878; --line: #e1e5eb;
  --room: #edf0f4; --bad: #d92d3a; --good: #1a8754; --warn: #a86400; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161c; --card: #1b212a; --ink: #e6eaf0; --soft: #9aa5b5; --line: #2e3744; --room: #272f3b;
    --bad: #ff6470; --good: #4cc38a; --warn: #f0b050; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 24px; max-width: 1200px; background: var(--page); color: var(--ink);
  font: 14px/1.5 -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif; }
h1 { margin: 0; font-size: 24px; line-height: 1.3; }
h2 { margin: 0 0 8px; font-size: 15px; }
h1, p, li, summary, td.name, td.host { overflow-wrap: anywhere; }
p { margin: 0 0 8px; }
header p, .aside, dt, th, footer { color: var(--soft); }
.state { margin-left: 8px; padding: 2px 10px; border: 1px solid; border-radius: 12px; font-size: 12px; vertical-align: middle; }
.good { color: var(--good); } .bad { color: var(--bad); } .warn { color: var(--warn); }
section, dl > div { padding: 14px 18px; background: var(--card); border: 1px solid var(--line); border-radius: 8px; min-width: 0; }
main, dl, .pair { display: grid; gap: 12px; }
main { grid-template-columns: minmax(0, 1fr); }
dl { margin: 6px 0 0; grid-template-columns: repeat(auto-fit, minmax(160px, 1fr)); }
dl > div { padding-block: 10px; }
dt, .aside, th, footer { font-size: 12.5px; }
dd { margin: 0; } dd b { display: block; font-size: 22px; line-height: 1.3; }
.pair { grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); }
ul { margin: 0; padding-left: 18px; } li + li { margin-top: 4px; }
.shares { padding: 0; list-style: none; }
.shares li { display: grid; grid-template-columns: 38px 64px 1fr; gap: 10px; align-items: baseline; }
.shares li > b { text-align: right; }
.meter { display: block; min-width: 64px; height: 9px; background: var(--room); border-radius: 2px; overflow: hidden; }
td .meter { width: min(240px, 20vw); }
.meter i { display: block; height: 100%; min-width: 1px; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 0; font-size: 12.5px; }
.heading { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; gap: 0 24px; }
.heading h2 { margin: 0; }
.key { display: inline-flex; align-items: baseline; overflow-wrap: anywhere; }
.key i { flex: none; width: 10px; height: 10px; margin-right: 6px; border-radius: 2px; }
.key i.critical { border: 1.5px solid var(--ink); }
svg { display: block; width: 100%; } svg.box { width: 160px; }
.wide { overflow-x: auto; } .wide > svg { min-width: 720px; }
text { fill: var(--soft); font-size: 11.5px; } .middle { text-anchor: middle; } .end { text-anchor: end; }
.room { fill: var(--room); } .tick { stroke: var(--soft); } .resume { stroke: var(--ink); stroke-dasharray: 3 3; }
.bar { stroke: var(--card); stroke-width: .4; } .bar:hover { opacity: .6; } .cut { fill-opacity: .4; }
.bar.critical { stroke: var(--ink); stroke-width: 1.2; }
.failed { fill: var(--bad); background: var(--bad); }
${PALETTE.map((colour, at) => `.c${at} { fill: ${colour}; background: ${colour}; }`).join("\n")}
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th { font-weight: 500; text-align: left; vertical-align: bottom; }
th, td { padding: 5px 16px 5px 0; } td { border-top: 1px solid var(--line); }
.number { text-align: right; } td.number { white-space: nowrap; }
code, pre { font: 12.5px/1.5 ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; background: var(--room); border-radius: 4px; }
code { display: inline-block; padding: 0 5px; }
pre { margin: 6px 0 4px; padding: 8px 12px; white-space: pre-wrap; overflow-wrap: anywhere; }
details { padding: 6px 0; border-top: 1px solid var(--line); } summary { cursor: pointer; }
#earlier-failures:not(:nth-child(2)) { margin-top: 14px; }
td.name, td.host { min-width: 5.5em; } th:last-child, td:last-child { padding-right: 0; }
.controls { display: flex; gap: 8px; align-items: center; margin: 8px 0; } .controls :is(input, output) { flex: 1; min-width: 0; }
.controls :is(input, select, button) { padding: 4px 10px; font: inherit; color: inherit; background: var(--card);
  border: 1px solid var(--line); border-radius: 6px; }
button { cursor: pointer; } button:disabled { opacity: .4; cursor: default; }
th button { padding: 0; border: 0; background: none; color: inherit; font: inherit; white-space: nowrap; }
th button:hover, th[aria-sort] { color: var(--ink); }
th[aria-sort=ascending] button::after { content: " ↑"; } th[aria-sort=descending] button::after { content: " ↓"; }
[data-state=failed] td:nth-child(2) { color: var(--bad); font-weight: 600; }
:is([data-state=blocked], [data-state=interrupted]) td:nth-child(2) { color: var(--warn); }
footer { margin-top: 12px; }
@media (max-width: 640px) {
  body { padding: 12px 8px; } section, dl > div { padding-inline: 10px; } h1 { font-size: 20px; }
  dl { grid-template-columns: repeat(auto-fit, minmax(130px, 1fr)); }
  table { font-size: 12.5px; } th, td { padding-right: 8px; } .minor { display: none; } td.number { white-space: normal; } td.name, td.host { min-width: 4.5em; }
  .shares li { grid-template-columns: 38px 1fr; } .shares .meter { display: none; }
}
`);
