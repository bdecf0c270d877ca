import type { Ending } from '../../../schemas/generated.js';

/** What an adapter's records say about a process that has exited. */
export interface ProcessEnd {
  /** The incarnations that have ended with it. */
  incarnations: string[];
  /** False if a connection of it is still open, as when a child process outlived the kill. */
  disconnected: boolean;
  /** The id of the `kill` fault that its probe carried out itself, at a step of a message. */
  aimedKill?: string | undefined;
}

/** How one instance is observed: by a probe inside it, or by the proxy in front of it. */
export interface Attachment {
  /** The incarnation of each start of the instance so far, dead or alive. */
  readonly incarnations: string[];
  /** Whether the process that was started last has opened a connection. */
  readonly hasConnected: boolean;
  /** Why it could not reach the broker, or why the adapter can't see it. The text completes "It tried to use the broker, but …". */
  readonly obstacle: string | undefined;
  /** A sentence about the last thing that went wrong between the instance and a dependency. */
  readonly dependencyObstacle?: string | undefined;
  /** The address that the instance must connect to, if that is not the broker's own. */
  readonly brokerUrl: string | undefined;
  /** Further environment variables that it needs to connect, such as a password or a dependency's address. */
  readonly variables: Record<string, string>;
  /** Called before each start, with the command's environment to add to. */
  prepare(env: Record<string, string | undefined>): void;
  /** Called when the process has exited. Resolves when all its observations have been published. */
  finish(ending: Ending): Promise<ProcessEnd>;
  /** Does the same for children that have died while the process lives on, as they do under a launcher such as nodemon. */
  finishDeadChildren(): Promise<void>;
  /** At the end of a run, kills any program that has left its process group and so survived the stop. */
  killStrays(): Promise<void>;
}
