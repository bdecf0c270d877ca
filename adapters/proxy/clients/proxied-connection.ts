import type { Client, ClientConnection } from './client.js';

/** A connection through the proxy, to the broker or to a dependency, as the faults on connections see it. */
export interface ProxiedConnection extends ClientConnection {
  readonly client: Client | undefined;
  /** The id of a lasting fault, such as a blackhole, that has affected it. That fault is blamed if the connection fails. */
  hinderedBy?: string | undefined;
  /** Releases what was held by faults which are no longer in force. */
  releaseUnless(isInForce: (fault: string) => boolean): void;
}
