import { trying } from "../../base/errors.ts";
import { type AppendFile, realDisk } from "../../engine/state/disk.ts";

/** A text log that is written once a step, so a kill loses next to nothing of it. */
export class EventFile {
  private readonly file: AppendFile;
  private text = "";

  constructor(private readonly path: string) {
    this.file = trying(`write ${path}`, () => realDisk.openToAppend(path));
  }

  clear(): void {
    trying(`write ${this.path}`, () => this.file.truncate(0));
  }

  add(line: string): void {
    this.text += `${line}\n`;
  }

  flush(): void {
    const { text } = this;
    this.text = "";
    if (text !== "") trying(`write ${this.path}`, () => this.file.append(text));
  }
}
