import { lruMap } from '../../base/lru.js';
import { outboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import { exchanges, routingKey } from '../../schemas/routing.js';
import type { SystemModel } from '../model/system-model.js';

const maxRemembered = 10_000;
/** An adapter that drops observations is already behind, so it is not asked more often than this. */
const leastPauseMs = 10_000;

/**
 * A program declares its queues and bindings once, when it starts. If the Tool has missed some of its observations, as it
 * has when it starts later, this asks the program's adapter to report those declarations again.
 */
export class RepeatRequests {
  readonly #outbox: Pick<Outbox, 'send'>;
  readonly #asked = lruMap<string, { gapEnd: number; atMs: number }>(maxRemembered);

  constructor(outbox: Pick<Outbox, 'send'>) {
    this.#outbox = outbox;
  }

  send({ scope, ledger, alive }: SystemModel, nowMs: number): void {
    // A run has its own record of the declarations, and they must not be repeated in the middle of it.
    for (const [incarnation, gapEnd] of scope.run === '' ? ledger.gapEnds : []) {
      const last = this.#asked.get(incarnation);
      if (
        (last && (last.gapEnd === gapEnd || nowMs - last.atMs < leastPauseMs)) ||
        !alive.includes(incarnation)
      )
        continue;
      this.#asked.set(incarnation, { gapEnd, atMs: nowMs });
      this.#outbox.send(
        outboundMessage(exchanges.control, routingKey(scope, 'all'), 'RepeatCommand', {
          ...scope,
          incarnation,
        }),
      );
    }
  }
}
