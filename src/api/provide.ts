import { provideModule } from "../../ffi/threads.ts";

/** Lets users' modules on this thread import "drover" with nothing installed. */
export function provideLibrary(): void {
  provideModule("drover", () => import("./index.ts"));
}
