import { randomBytes } from 'node:crypto';
import { nowMs } from '../../../base/clock.js';
import type { Declaration } from '../../../rabbitmq/model/declarations.js';
import { Batcher, type Identity } from '../../../reporting/batcher.js';
import type { ObservationBatch } from '../../../schemas/generated.js';
import { observation } from '../../../schemas/observation.js';
import { exchanges, workloadComponent } from '../../../schemas/routing.js';
import type { RunConnection } from './run-connection.js';

/**
 * Publishes the observations that the run makes itself, as an adapter would. They go through the broker and come back
 * to the monitor, so that the recording and the Tool get them like any others.
 */
export class RunReporter {
  readonly identity: Identity;
  readonly batcher: Batcher;
  readonly #connection: RunConnection;

  constructor(connection: RunConnection, onError: (error: unknown) => void) {
    const incarnation = randomBytes(8).toString('hex');
    this.#connection = connection;
    this.identity = {
      ...connection.scope,
      instance: workloadComponent,
      incarnation,
      components: [workloadComponent],
    };
    this.batcher = new Batcher(this.identity, connection.outbox, undefined, onError);
  }

  /** Reports queues, exchanges and bindings that no adapter saw declared. */
  declare(declarations: readonly Declaration[], timeMs = nowMs()): void {
    for (const fields of declarations) {
      this.batcher.add(
        observation({ ...fields, component: workloadComponent, subject: this.batcher.next, timeMs }),
      );
    }
  }

  /** Publishes a batch on behalf of a probe that died before it could. */
  forward(batch: ObservationBatch): void {
    this.#connection.publish(exchanges.mutations, 'observations', 'ObservationBatch', batch);
  }

  /** Publishes the last batch, which says that no more will come. */
  end(): void {
    this.batcher.flush('clean');
  }
}
