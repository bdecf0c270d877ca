import { plain } from '../../../base/text.js';
import { endsWithoutStore } from '../measures/effects.js';
import type { Check } from './check.js';
import * as remedies from './remedies.js';

/**
 * An end whose database or service fails may ack all the same, or do its work twice, and the broker sees neither. So only
 * its store can show that it survived a fault on a dependency.
 */
export const faultedDependencies: Check = ({ activity, context }) =>
  endsWithoutStore(context)
    .filter((name) => activity.hitAtDependency.has(name))
    .map((name) => ({
      reason: `A fault hit the calls of ${plain(name)} to a dependency. Its acks do not show what it stored.`,
      remedies: [context.ends.length > 1 ? remedies.ownEffects(name) : remedies.effects],
    }));
