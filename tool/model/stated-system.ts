import type { Constraint } from '../../constraints/variables.js';
import type { LifecycleRules } from '../../ledger/context/judging-context.js';
import type { Declaration } from '../../rabbitmq/model/declarations.js';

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
