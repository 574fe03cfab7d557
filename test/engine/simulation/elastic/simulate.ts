// One seed of an elastic run: processes join, leave, die, freeze and are cut off. Then the troubles end, and the run
// must finish by itself and come out as if nothing had happened.
import { checkOutcome, SeedFailure } from "../simulate.ts";
import { World } from "../world.ts";
import { type Folder, Node, type NodePlan } from "./node.ts";
import { ElasticReferee } from "./referee.ts";

/** Far beyond what any scenario needs. */
const MOST_ACTIONS = 300_000;
const MOST_TASKS = 40;
const MOST_CALM_JOBS = 3;
const LONGEST_STALL_SECONDS = 300;
const INCIDENTS = ["join", "join", "join", "signal", "cancel-job", "kill", "power-loss", "freeze", "cut"] as const;

class Story {
  private readonly nodes: Node[] = [];
  private readonly folder: Folder;
  private readonly referee: ElasticReferee;
  private jobs = 0;

  constructor(private readonly world: World) {
    const { random } = world;
    const referee = this.referee = new ElasticReferee(world);
    const [rankTimeout, stallOdds] = [random.pick([2, 10, 30]), random.chance(0.1) ? 0.02 : 0];
    this.folder = { world, referee, rankTimeout, stallOdds, owner: undefined, ports: new Map() };
    referee.isCoordinationDisturbed = stallOdds > 0;
    world.trace?.(JSON.stringify({ ...world.scenario, tasks: undefined, layout: undefined, rankTimeout, stallOdds }));
    for (const task of world.scenario.tasks) world.trace?.(JSON.stringify(task));
  }

  tell(): void {
    const { world, world: { random, scenario, attempts } } = this;
    // Each seed has only some kinds of incident, so that the rarer promises are not always excused.
    const kinds = INCIDENTS.filter((kind) => kind === "join" || random.chance(0.6));
    for (let count = random.integer(1, 3); count > 0; count--) this.befall("join");
    for (let count = random.integer(0, 10); count > 0; count--) {
      // Counted in actions and not in seconds, so that incidents fall where things happen.
      let actions = random.magnitude(1, 12 * scenario.tasks.length);
      this.advanceUntil(() => actions-- <= 0 || this.alive.length === 0);
      this.befall(this.alive.length === 0 ? "join" : random.pick(kinds));
    }
    // The processes that are left may be too small for some tasks, so a job with every size of host comes too.
    this.folder.stallOdds = 0;
    const calmAt = Math.max(...this.alive.map(({ cutUntil, frozenUntil }) => Math.max(cutUntil, frozenUntil)));
    this.advanceUntil(() => world.agenda.now >= calmAt || this.alive.length === 0);
    // A process that starts after the end of the run resumes it, and may be too small to finish.
    for (let jobs = 0; jobs === 0 || this.alive.length > 0; jobs++) {
      if (jobs === MOST_CALM_JOBS) throw new Error("some processes never exit");
      this.finishWithCalmJob();
      const end = world.agenda.now + LONGEST_STALL_SECONDS;
      this.advanceUntil(() => this.alive.length === 0 || world.agenda.now > end);
    }
    // A task may have used up its tries. From here on one fails only if it always does.
    attempts.forEach((count, task) => attempts[task] = count + 1);
    const codes = this.finishWithCalmJob();
    const isDone = world.files.listedDone().size === scenario.tasks.length;
    if (codes.some((code) => code !== (isDone ? 0 : 1))) throw new Error(`calm processes exit with ${codes}`);
    for (const task of world.files.listedDone()) {
      const fault = world.files.faultOfDoneTask(task);
      if (fault) throw new Error(fault);
    }
    checkOutcome(world);
  }

  private get alive(): Node[] {
    return this.nodes.filter(({ isAlive }) => isAlive);
  }

  private finishWithCalmJob(): (number | undefined)[] {
    const calm = { jobId: `job${++this.jobs}`, secondsLeft: Infinity, idleTimeout: Infinity, diesAtChange: Infinity };
    const nodes = this.world.scenario.layout.hosts.map((size) => this.start({ ...calm, size }));
    this.advanceUntil(() => nodes.every(({ isAlive }) => !isAlive));
    return nodes.map(({ exitCode }) => exitCode);
  }

  private start(plan: Omit<NodePlan, "pid">): Node {
    const node = new Node(this.folder, { ...plan, pid: this.nodes.length + 1 });
    this.world.trace?.(`${node.name} starts: ${JSON.stringify(plan)}`);
    this.nodes.push(node);
    this.referee.nodes.set(node.name, node);
    return node;
  }

  private startJob(): void {
    const { random, scenario } = this.world;
    const job = {
      jobId: `job${++this.jobs}`,
      secondsLeft: random.chance(0.3) ? random.magnitude(0.01, 100) : Infinity,
      idleTimeout: random.chance(0.15) ? random.magnitude(0.1, 20) : Infinity,
    };
    for (let count = random.pick([1, 1, 2, 3]); count > 0; count--) {
      const diesAtChange = random.chance(0.15) ? Math.floor(random.magnitude(1, 100)) : Infinity;
      this.start({ ...job, size: random.pick(scenario.layout.hosts), diesAtChange });
    }
  }

  private befall(kind: typeof INCIDENTS[number]): void {
    if (kind === "join") return this.startJob();
    const { world: { random, agenda, trace }, referee, alive } = this;
    const node = (random.chance(0.5) && alive.find(({ isCoordinator }) => isCoordinator)) || random.pick(alive);
    const seconds = random.magnitude(random.pick([0.05, 10]), 120);
    trace?.(`incident: ${kind} (${node.name}, ${seconds}s)`);
    const victims = kind === "cancel-job" ? alive.filter(({ plan }) => plan.jobId === node.plan.jobId) : [node];
    for (const victim of victims) referee.disturbed.add(victim);
    if (kind === "signal" || kind === "cancel-job") victims.forEach((victim) => victim.signal());
    else if (kind === "kill" || kind === "power-loss") node.die(kind === "power-loss");
    else if (kind === "freeze") node.freeze(seconds);
    else node.cutUntil = Math.max(node.cutUntil, agenda.now + seconds);
    referee.noteTrouble();
  }

  private advanceUntil(isOver: () => boolean): void {
    const { referee, world: { agenda } } = this;
    for (let action = 0; !referee.fault && !isOver(); action++) {
      if (action === MOST_ACTIONS || !agenda.advance()) referee.fault = "the run does not end";
    }
    if (referee.fault) throw new Error(referee.fault);
  }
}

/** Throws a SeedFailure if drover breaks a promise. `print` gets the story of the seed. Returns the attempts made. */
export function simulateElastic(seed: number, print?: (line: string) => void): number {
  const world = new World(seed, print, MOST_TASKS);
  try {
    new Story(world).tell();
  } catch (error) {
    throw new SeedFailure(seed, error, "--elastic ");
  }
  return world.attempts.reduce((sum, count) => sum + count - 1, 0);
}
