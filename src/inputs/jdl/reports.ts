// Acts on what the workers report: grants JDL's retries, and passes warnings on.
import type { EndedAttempt } from "../../engine/coordinator/events.ts";
import { type RetriesUsed, spendRetry } from "../../languages/jdl/retries.ts";
import type { NodeOrder, NodeReport } from "./order.ts";

const WARNINGS_SHOWN = 20;

export class Reports {
  private readonly used = new Map<number, RetriesUsed>();
  private warnings = 0;

  constructor(private readonly warn: (text: string) => void) {}

  /** When JDL's retries are used up, --tries holds. */
  review({ task, id, spec, result: { outcome, details } }: EndedAttempt): "retry" | undefined {
    const report = (details?.value ?? {}) as NodeReport;
    for (const text of report.warnings ?? []) {
      if (++this.warnings <= WARNINGS_SHOWN) this.warn(`${id}: ${text}`);
      if (this.warnings === WARNINGS_SHOWN + 1) this.warn("further warnings about nodes are left out");
    }
    const wasKilled = outcome === "timeout" || outcome === "out-of-memory";
    const broke = wasKilled ? "deep" : outcome === "failed" ? report.broke : undefined;
    if (broke !== "shallow" && broke !== "deep") return undefined;
    const used = this.used.get(task) ?? { deep: 0, shallow: 0 };
    this.used.set(task, used);
    return spendRetry((spec.payload as NodeOrder).job, used, broke === "deep") ? "retry" : undefined;
  }
}
