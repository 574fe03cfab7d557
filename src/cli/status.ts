import type { Command } from "commander";

export function addStatusCommands(_program: Command): void {}
