import { Argument, type Command } from "commander";
import { printLine } from "../base/print.ts";

export function addManualCommands(program: Command): void {
  program.command("man").description("print the man page")
    .addHelpText("after", "\nExample:\n  drover man | man -l -")
    .action(async () => {
      const [{ outlineOf }, { manPage }] = [
        await import("./manual/outline.ts"),
        await import("./manual/man-page.ts"),
      ];
      printLine(manPage(outlineOf(program), program.version()!).trimEnd());
    });
  program.command("completion").description("print the tab completions for a shell")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh"]))
    .addHelpText("after", "\nExample:\n  source <(drover completion bash)")
    .action(async (shell: string) => {
      const { outlineOf } = await import("./manual/outline.ts");
      const { bashCompletion, zshCompletion } = await import("./manual/completions.ts");
      printLine((shell === "bash" ? bashCompletion : zshCompletion)(outlineOf(program)).trimEnd());
    });
}
