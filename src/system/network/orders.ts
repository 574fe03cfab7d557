// What a process and its network thread say to each other. Connections that were accepted count up from 1, and those
// that were dialled count down from -1.
import type { MessagePort } from "node:worker_threads";
import type { Secret } from "./secret.ts";

export interface NetworkSetup {
  readonly port: MessagePort;
  /** A pipe that gets a byte after each event. */
  readonly bell: number;
}

export type NetworkOrder =
  | { kind: "listen"; secret: Secret; address: string | undefined; descriptorLimit: number }
  | { kind: "dial"; connection: number; secret: Secret; addresses: readonly string[]; port: number }
  | { kind: "send"; connection: number; frame: Uint8Array }
  | { kind: "close"; connection: number }
  | { kind: "close-all"; farewell: Uint8Array | undefined };

export type NetworkEvent =
  | { kind: "listening"; port: number }
  | { kind: "not-listening"; cause: string }
  | { kind: "opened"; connection: number }
  | { kind: "messages"; connection: number; messages: Uint8Array<ArrayBuffer>[] }
  /** `isRefused`: every address answered that nothing listens there. */
  | { kind: "closed"; connection: number; cause: string; isRefused: boolean }
  | { kind: "all-closed" };
