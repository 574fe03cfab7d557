// What outlasts a run: the clock, the disk and the record of what tasks have done.
import { Agenda } from "../../../src/engine/simulation/agenda.ts";
import { SimulatedDisk } from "./disk.ts";
import { Files } from "./files.ts";
import { Random } from "./random.ts";
import { randomScenario, type Scenario } from "./scenario.ts";

export class World {
  readonly agenda: Agenda = new Agenda();
  readonly random: Random;
  readonly scenario: Scenario;
  readonly disk: SimulatedDisk;
  readonly files: Files;
  /** By task, over all runs. */
  readonly attempts: number[];
  readonly trace: ((text: string) => void) | undefined;

  constructor(seed: number, print?: (line: string) => void, mostTasks?: number) {
    this.trace = print && ((text) => print(`${this.agenda.now.toFixed(6)} ${text}`));
    this.random = new Random(seed);
    this.scenario = randomScenario(this.random, mostTasks);
    this.disk = new SimulatedDisk(this.random, this.trace);
    this.files = new Files(this.scenario, this.disk);
    this.attempts = this.scenario.tasks.map(() => 0);
  }
}
