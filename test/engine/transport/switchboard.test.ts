import { expect, test } from "bun:test";
import { Switchboard } from "../../../src/engine/transport/switchboard.ts";

/** Each poll of the other ranks gives the next of these, or throws it. */
function switchboardOf(...polls) {
  const receive = () => {
    const next = polls.shift();
    if (next instanceof Error) throw next;
    return next;
  };
  return new Switchboard({ send() {}, receive });
}

const [FIRST, SECOND] = [1, 2].map((from) => ({ from, message: { kind: "ready" } }));

test("a fetched message is received once, and before later ones", () => {
  const link = switchboardOf(undefined, FIRST, SECOND);
  expect([link.fetchRemote(), link.fetchRemote()]).toEqual([false, true]);
  expect([link.receive(), link.receive(), link.receive()]).toEqual([FIRST, SECOND, undefined]);
});

test("an error of a fetch reaches the coordinator once, so that it can stop the run in order", () => {
  const link = switchboardOf(new Error("MPI_Irecv failed"), FIRST);
  expect(link.fetchRemote()).toBe(true);
  expect(() => link.receive()).toThrow("MPI_Irecv failed");
  expect(link.receive()).toEqual(FIRST);
});
