import type { Declaration } from '../../rabbitmq/model/declarations.js';
import { type Observation, observation } from '../../schemas/observation.js';
import type { LiveLedger } from './lifecycles/live-ledger.js';
import type { StatedTopology } from './stated-system.js';

type Target = Pick<LiveLedger, 'topology' | 'declare'>;

/** Puts the broker's stated definitions into a ledger: the declarations once, and the policy of each queue as it appears. */
export class DefinitionsImporter {
  readonly #ledger: Target;
  readonly #stated: StatedTopology;
  /** The queues that were declared since the last update. A declaration may give a type, and so another policy. */
  readonly #declared = new Set<string>();
  /** How many queues the last update left with no known policy. Undefined before the first update. */
  #withoutPolicy: number | undefined;

  constructor(ledger: Target, stated: StatedTopology) {
    this.#ledger = ledger;
    this.#stated = stated;
  }

  take(rows: readonly Observation[]): void {
    for (const { kind, queue } of rows) if (kind === 'queueDeclared') this.#declared.add(queue);
  }

  update(): void {
    const { queues, queuesWithKnownPolicy: known } = this.#ledger.topology;
    // A restored ledger has the policies that were stated to an earlier Tool, so the first update replaces them all.
    const isFirst = this.#withoutPolicy === undefined;
    if (isFirst) this.#import(this.#stated.declarations);
    for (const queue of this.#declared) this.#applyPolicy(queue);
    this.#declared.clear();
    if (queues.size - known.size !== this.#withoutPolicy)
      for (const queue of queues) if (isFirst || !known.has(queue)) this.#applyPolicy(queue);
    this.#withoutPolicy = queues.size - known.size;
  }

  #applyPolicy(queue: string): void {
    const { type = 'classic' } = this.#ledger.topology.settingsOf(queue);
    this.#import(this.#stated.policyOf(queue, type));
  }

  /** They are dated before all else, so that what an adapter has seen outranks them. */
  #import(declarations: readonly Declaration[]): void {
    for (const declaration of declarations)
      this.#ledger.declare(observation({ ...declaration, component: '', subject: 0, timeMs: 0 }));
  }
}
