// The charts over time, as SVG. They share one axis, so they can be read against each other.
import { counted, formatCount, formatDuration } from "../../../base/units.ts";
import { shorten } from "../../../base/wording.ts";
import { describeAttempt } from "../../history/phrases.ts";
import type { Analysis } from "../analysis.ts";
import type { Axis } from "../axis.ts";
import { hasFailed, isCutOff } from "../run-tally.ts";
import { type Bar, type Row, TOTAL_BINS } from "../timeline.ts";
import { type Markup, markup } from "./markup.ts";

const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [1100, 96, 14, 18, 24];
const PLOT_WIDTH = WIDTH - LEFT - RIGHT;
const CORES_HEIGHT = 160;
const TIMELINE_HEIGHT = 250;
const ROW_GAP = 6;
const LEAST_ROW_HEIGHT = 14;
const TALLEST_LANE = 18;
const TALLEST_STRIP = 56;
const LONGEST_HOST_LABEL = 14;
const MOST_TICKS = 10;
const TICK_SECONDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]
  .concat(
    [1, 2, 5, 10, 15, 30].map((minutes) => 60 * minutes),
    [1, 2, 3, 6, 12, 24, 48, 120].map((hours) => 3600 * hours),
  );
/** One task's end and the next one's start can cross by a rounding error. */
const OVERLAP_SECONDS = 0.0005;

function xOf({ span }: Axis, time: number): number {
  return LEFT + PLOT_WIDTH * time / span;
}

function chart(axis: Axis, height: number, title: string, body: Markup[]): Markup {
  const step = TICK_SECONDS.find((seconds) => axis.span / seconds <= MOST_TICKS) ?? axis.span / MOST_TICKS;
  const ticks = Array.from({ length: Math.floor(axis.span / step) + 1 }, (_, at) => {
    const [x, label] = [xOf(axis, at * step), formatDuration(at * step).replace(/(?<=[hm])00[ms]$/, "")];
    return markup`<path class="tick" d="M${x} ${TOP + height}v4"/><text x="${x}" y="${
      TOP + height + 17
    }" class="middle">${label}</text>`;
  });
  const resumes = axis.worked.slice(1).map(({ from, to, run }) => {
    const [x, hasRoom] = [xOf(axis, from), xOf(axis, to) - xOf(axis, from) > 40];
    const label = hasRoom && markup`<text x="${x + 4}" y="${TOP - 6}">run ${run.index + 1}</text>`;
    return markup`<path class="resume" d="M${x} ${TOP - 14}v${height + 14}"/>${label}`;
  });
  return markup`<svg viewBox="0 0 ${WIDTH} ${
    TOP + height + BOTTOM
  }" role="img" aria-label="${title}">${body}${ticks}${resumes}</svg>`;
}

/** The area between the line `base` and a share of `height` in each slice. */
function area(shares: number[], base: number, height: number): string {
  let [path, level] = [`M${LEFT} ${base.toFixed(1)}`, ""];
  shares.forEach((share, bin) => {
    const y = (base - height * Math.min(1, share)).toFixed(1);
    if (y !== level) path += `H${(LEFT + PLOT_WIDTH * bin / shares.length).toFixed(1)}V${level = y}`;
  });
  return `${path}H${LEFT + PLOT_WIDTH}V${base}Z`;
}

/** Layers stacked on the line `base`, painted from the top one down so that no seams show. */
function stack(layers: number[][], base: number, height: number, most: number): Markup[] {
  const tops = layers[0]!.map(() => 0);
  return layers.flatMap((layer, colour) => {
    if (layer.every((cores) => cores < 1e-9)) return [];
    return markup`<path class="c${colour}" d="${
      area(layer.map((cores, bin) => (tops[bin]! += cores) / most), base, height)
    }"/>`;
  }).reverse();
}

export function coresChart({ axis, timeline }: Analysis): Markup {
  const most = Math.max(1, ...axis.worked.map(({ cpus }) => cpus));
  const base = TOP + CORES_HEIGHT;
  const room = markup`<path class="room" d="${
    area(axis.capacity(TOTAL_BINS).map((cpus) => cpus / most), base, CORES_HEIGHT)
  }"/>`;
  const scale = [0, 0.25, 0.5, 0.75, 1].filter((share) => Number.isInteger(share * most)).map((share) => {
    const [y, label] = [base - share * CORES_HEIGHT, share === 1 ? counted(most, "core") : formatCount(share * most)];
    return markup`<path class="tick" d="M${LEFT} ${y}h-4"/><text x="${LEFT - 8}" y="${
      y + 4
    }" class="end">${label}</text>`;
  });
  const layers = stack(timeline.total.means(), base, CORES_HEIGHT, most);
  return chart(axis, CORES_HEIGHT, "Cores in use over time", [room, ...layers, ...scale]);
}

/** Lanes stand for cores. A task gets neighbouring ones if there are any, else it is drawn in pieces. */
function placeInLanes({ bars, cpus }: Row): { lanes: number; pieces: { bar: Bar; lane: number; count: number }[] } {
  const freeAt = new Array<number>(cpus ?? 1).fill(0);
  const pieces = bars.toSorted((left, right) => left.from - right.from).flatMap((bar) => {
    const wanted = Math.max(1, Math.min(bar.attempt.cpus, cpus ?? 1));
    const free = [...freeAt.keys()].filter((lane) => freeAt[lane]! <= bar.from + OVERLAP_SECONDS);
    if (free.length === 0) free.push(cpus === undefined ? freeAt.length : freeAt.indexOf(Math.min(...freeAt)));
    const first = Math.max(0, free.findIndex((lane, at) => free[at + wanted - 1] === lane + wanted - 1));
    const taken = free.slice(first, first + wanted);
    for (const lane of taken) freeAt[lane] = bar.to;
    const neighbours = Map.groupBy(taken, (lane, at) => lane - at);
    return Array.from(neighbours.values(), (lanes) => ({ bar, lane: lanes[0]!, count: lanes.length }));
  });
  return { lanes: freeAt.length, pieces };
}

interface RowPicture {
  readonly height: number;
  draw(top: number): Markup[];
}

function barRows({ axis, timeline: { rows }, criticalPath }: Analysis): RowPicture[] {
  const placed = rows.map(placeInLanes);
  const critical = new Set(criticalPath.map(({ task }) => task));
  const laneHeight = Math.min(TALLEST_LANE, TIMELINE_HEIGHT / placed.reduce((total, { lanes }) => total + lanes, 0));
  return placed.map(({ lanes, pieces }) => {
    const height = Math.max(LEAST_ROW_HEIGHT, lanes * laneHeight);
    const draw = (top: number): Markup[] =>
      pieces.sort((left, right) => +critical.has(left.bar.task) - +critical.has(right.bar.task)).map(
        ({ bar, lane, count }) => {
          const { attempt, from, to, task } = bar;
          const isCritical = critical.has(task) && attempt.outcome === "done";
          const kind = `bar ${hasFailed(attempt) ? "failed" : `c${bar.colour}`}${isCutOff(attempt) ? " cut" : ""}`;
          const [x, width] = [xOf(axis, from), Math.max(1, xOf(axis, to) - xOf(axis, from))];
          const box = markup`x="${x}" y="${top + height * lane / lanes}" width="${width}" height="${
            height * count / lanes
          }"`;
          const tip = `${shorten(attempt.id, 200)}: ${describeAttempt(attempt)}, ${formatDuration(attempt.seconds)}`;
          return markup`<rect class="${kind}${isCritical && " critical"}" ${box}><title>${tip}</title></rect>`;
        },
      );
    return { height, draw };
  });
}

function stripRows({ axis, timeline: { rows } }: Analysis): RowPicture[] {
  const height = Math.max(LEAST_ROW_HEIGHT, Math.min(TALLEST_STRIP, TIMELINE_HEIGHT / rows.length));
  return rows.map(({ load, cpus, failures }) => ({
    height,
    draw(top) {
      const layers = load.means();
      const peak = Math.max(1, ...layers[0]!.map((_, bin) => layers.reduce((total, layer) => total + layer[bin]!, 0)));
      const marks = Array.from(
        failures,
        (time) => `M${(xOf(axis, time) - 2).toFixed(1)} ${(top - 2).toFixed(1)}h4v5h-4z`,
      );
      return [
        ...stack(layers, top + height, height, cpus ?? peak),
        markup`<path class="failed" d="${marks.join("")}"/>`,
      ];
    },
  }));
}

/** The background of a row, which is there only while one of its hosts is. */
function rowRoom(axis: Axis, { presences, cpus }: Row, top: number, height: number): Markup {
  const spans = cpus === undefined ? [{ from: 0, to: axis.span }] : presences;
  const boxes = spans.map(({ from, to }) => {
    const [left, right] = [xOf(axis, from).toFixed(0), xOf(axis, to).toFixed(0)];
    return `M${left} ${top.toFixed(1)}H${right}v${height.toFixed(1)}H${left}Z`;
  });
  return markup`<path class="room" d="${[...new Set(boxes)].join("")}"/>`;
}

export function timelineChart(analysis: Analysis): Markup {
  const { axis, timeline } = analysis;
  let next = TOP;
  const body = (timeline.hasBars ? barRows : stripRows)(analysis).map(({ height, draw }, at) => {
    const [top, { names }] = [next, timeline.rows[at]!];
    next += height + ROW_GAP;
    const others = names.length > 1 ? ` +${names.length - 1}` : "";
    const label = shorten(names[0]!.replace(/(?<=[a-z].*)\..*/i, ""), LONGEST_HOST_LABEL - others.length) + others;
    return markup`${rowRoom(axis, timeline.rows[at]!, top, height)}
<text x="${LEFT - 8}" y="${top + height / 2 + 4}" class="end">${label}<title>${names.join(" ")}</title></text>${
      draw(top)
    }`;
  });
  return chart(axis, Math.max(0, next - ROW_GAP - TOP), "Timeline by host", body);
}
