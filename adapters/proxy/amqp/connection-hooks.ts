import type { Client } from '../clients/client.js';
import type { Admission } from './guest.js';
import type { Hello, Login } from './wire/handshake.js';

/** What a connection needs from the proxy that accepted it. */
export interface ConnectionHooks {
  /**
   * Called when the connection is accepted and, if that finds no client, again when the client has sent its start-ok. A
   * connection with no client is forwarded without being observed.
   */
  identify: (hello: Hello | undefined) => Client | undefined;
  admit: (login: Login) => Admission;
  onIdentified: () => void;
  /** The client tried to connect, and could not. It may not have got as far as saying who it is. */
  onConnectFailed: (reason: string) => void;
  onEnded: (wasOrderly: boolean) => void;
  onProblem: (problem: string) => void;
}
