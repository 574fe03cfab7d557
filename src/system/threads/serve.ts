// The thread's side: answers requests until it is ended.
import { receiveMessageOnPort, workerData } from "node:worker_threads";
import { ringBell } from "./bell.ts";
import { Channel, type Posted, type ThreadSetup, Turn, Word } from "./channel.ts";

/** `note` sends something ahead of the answer, such as output, which then survives a crash or a timeout. */
export type Handler<Request, Answer, Note> = (
  request: Request,
  note: (note: Note) => void,
  shared: unknown,
) => Answer | Promise<Answer>;

export async function serve<Request, Answer, Note>(handle: Handler<Request, Answer, Note>): Promise<never> {
  const { memory, port, bell } = workerData as ThreadSetup;
  const channel = new Channel(port, memory);
  const { words } = channel;
  const send = (message: unknown, isAnswer: boolean): void => {
    if (isAnswer) Atomics.store(words, Word.turn, Turn.idle);
    if (channel.send(message, isAnswer, !isAnswer || bell === undefined)) {
      Atomics.store(words, Word.turn, Turn.answered);
    } else Atomics.add(words, Word.posted, 1);
    if (bell !== undefined) ringBell(bell);
  };
  const note = (message: Note): void => send(message, false);
  for (;;) {
    const turn = Atomics.load(words, Word.turn);
    if (turn !== Turn.asked && turn !== Turn.askedByPort) {
      Atomics.wait(words, Word.turn, turn);
      continue;
    }
    const posted: Posted | undefined = turn === Turn.asked ? undefined : receiveMessageOnPort(port)!.message;
    const answer = handle(channel.read(posted), note, posted?.shared);
    send(answer instanceof Promise ? await answer : answer, true);
  }
}
