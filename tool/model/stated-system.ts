import type { Constraint } from '../../constraints/variables.js';
import type { LifecycleRules } from '../../ledger/context/judging-context.js';
import type { Declaration } from '../../rabbitmq/model/declarations.js';
import type { Topology } from '../../rabbitmq/model/topology.js';
import { observation } from '../../schemas/observation.js';

/** What a scenario's `system.definitions` says of the broker. */
export interface StatedTopology {
  declarations: readonly Declaration[];
  policyOf(queue: string, type: string): Declaration[];
}

/** What the user has told the Tool of one version of one system. It does not apply within runs. */
export interface StatedSystem {
  system: string;
  systemVersion: string;
  constraints?: readonly Constraint[];
  rules?: LifecycleRules;
  topology?: StatedTopology | undefined;
}

/** Teaches a model of the broker what is stated: the declarations once, and the policy of each queue as it appears. */
export class TopologyTeacher {
  readonly #topology: Topology;
  readonly #stated: StatedTopology;
  /** The type that each queue had when its policy was chosen. Undefined until the declarations have been taught. */
  #types: Map<string, string> | undefined;

  constructor(topology: Topology, stated: StatedTopology) {
    this.#topology = topology;
    this.#stated = stated;
  }

  teach(): void {
    if (!this.#types) this.#learn(this.#stated.declarations);
    const types = new Map<string, string>();
    for (const queue of this.#topology.queues) {
      const { type = 'classic' } = this.#topology.settingsOf(queue);
      if (this.#types?.get(queue) !== type) this.#learn(this.#stated.policyOf(queue, type));
      types.set(queue, type);
    }
    this.#types = types;
  }

  /** They are dated before all else, so that what an adapter has seen outranks them. */
  #learn(declarations: readonly Declaration[]): void {
    for (const declaration of declarations)
      this.#topology.learn(observation({ ...declaration, component: '', subject: 0, timeMs: 0 }));
  }
}
