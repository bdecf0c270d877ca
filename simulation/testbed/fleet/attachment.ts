import type { Ending } from '../../../schemas/generated.js';

export interface Burial {
  /** Those that have now ended. */
  incarnations: string[];
  /** False if something of it is still connected. */
  disconnected: boolean;
  /** The kill that it carried out on itself. */
  aimedKill?: string | undefined;
}

/** How one instance is observed, by a probe inside it or by the proxy in front of it. */
export interface Attachment {
  /** Every one that has run, dead or alive. */
  readonly incarnations: string[];
  /** Whether the process that was started last has opened a connection. */
  readonly hasConnected: boolean;
  /** What kept it from the broker, or keeps the adapter from seeing it. It completes "It tried to use the broker, but …". */
  readonly obstacle: string | undefined;
  /** Called for each start, with the command's environment. */
  prepare(env: Record<string, string | undefined>): void;
  /** The address that it is to connect to, if not the broker's own. */
  readonly brokerUrl: string | undefined;
  /** What else it needs to get there. */
  readonly variables: Record<string, string>;
  /** The process has exited. Resolves when its observations are complete. */
  bury(ending: Ending): Promise<Burial>;
  /** A launcher can outlive the program that it started. */
  buryChildren(): Promise<void>;
  /** At the end of a run, for a program that left its process group. */
  killStrays(): Promise<void>;
}
