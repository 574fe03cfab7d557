import type { Command } from "commander";

export function addJdlCommands(_program: Command): void {}
