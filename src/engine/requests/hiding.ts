// An input knows nothing of the tasks that requests add, so it is neither asked nor told about them.
import type { Attempt, EndedAttempt } from "../coordinator/events.ts";
import type { StaleTasks, Workflow } from "../graph/workflow.ts";
import type { Controller } from "../run/front-end.ts";

type IsAdded = (task: number) => boolean;

/** The input's answers about single tasks. `findStale` answers for the added ones. */
export function hideFromWorkflow(
  input: Workflow,
  isAdded: IsAdded,
  findStale: (tasks: readonly number[]) => StaleTasks,
): Partial<Workflow> {
  const { values } = input;
  return {
    annotations: input.annotations && ((task) => isAdded(task) ? undefined : input.annotations!(task)),
    namesOf: input.namesOf && ((task) => isAdded(task) ? [] : input.namesOf!(task)),
    values: values && { ...values, of: (task) => isAdded(task) ? values.names.map(() => "") : values.of(task) },
    findStale: input.findStale && ((tasks, past) => {
      const own: number[] = [], added: number[] = [];
      for (const task of tasks) (isAdded(task) ? added : own).push(task);
      const [answer, more] = [input.findStale!(own, past), findStale(added)];
      const merge = (stale: StaleTasks): StaleTasks => more.size === 0 ? stale : new Map([...stale, ...more]);
      return answer instanceof Promise ? answer.then(merge) : merge(answer);
    }),
  };
}

/** For the controller of a workflow that grows, which keeps something for each task that it has made. */
export function hideFromController(controller: Controller, isAdded: IsAdded): Controller {
  const ofAttempt = <Told extends Attempt, Answer>(hear?: (attempt: Told) => Answer) =>
    hear && ((attempt: Told): Answer | undefined => isAdded(attempt.task) ? undefined : hear(attempt));
  const ofTask = <Answer>(hear?: (task: number) => Answer) =>
    hear && ((task: number): Answer | undefined => isAdded(task) ? undefined : hear(task));
  const { queued, started, cpusFragmented, exited, ended, review, skipped, storedValue, requeued } = controller;
  return {
    ...controller,
    queued: ofTask(queued),
    started: ofAttempt(started),
    cpusFragmented: ofAttempt(cpusFragmented),
    exited: ofAttempt<EndedAttempt, void>(exited),
    ended: ofAttempt<EndedAttempt, void>(ended),
    review: ofAttempt(review),
    skipped: ofTask(skipped),
    storedValue: ofTask(storedValue),
    requeued: requeued && ((tasks) => requeued(tasks.filter((task) => !isAdded(task)))),
  };
}
