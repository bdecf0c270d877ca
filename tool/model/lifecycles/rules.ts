import type { LifecycleRules } from '../../../ledger/context/judging-context.js';
import type { LedgerOptions } from '../../../ledger/fold/ledger.js';
import { Flag } from '../../../schemas/observation.js';

/** These hold until a scenario or a run gives rules. Without a `within`, no lifecycle is called lost before it is closed. */
export const unstatedRules: LifecycleRules = {
  key: null,
  endsAt: [],
  mayEndAt: [],
  parked: null,
  valid: null,
  withinMs: Infinity,
  earlyAckers: [],
  sources: null,
  componentKeys: [],
  queueKeys: [],
  bodies: [],
  group: null,
};

/** An adapter that was not given the scenario has evaluated none of its conditions, which is not the same as false. */
export function withConditionsOpen({ endsAt, mayEndAt, valid }: LifecycleRules): LedgerOptions['view'] {
  if (valid === null && [...endsAt.flat(), ...mayEndAt].every(({ where }) => where === null))
    return undefined;
  return (row) => {
    if (row.queue === '' || row.keys.length === 0 || row.flags & Flag.ruled) return row;
    row.undecided = -1;
    if (valid !== null) row.flags |= Flag.unchecked;
    return row;
  };
}
