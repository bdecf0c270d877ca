import { plain } from '../../../base/text.js';
import { endsWithoutStore } from '../measures/effects.js';
import type { Check } from './check.js';
import * as remedies from './remedies.js';

/**
 * The broker forgets a message as soon as it sends it to an auto-ack consumer. If such a consumer is an end and dies,
 * only its store can show which messages it had finished.
 */
export const autoAckEnds: Check = ({ manifest, activity, context }) => {
  const died = new Set(manifest.deaths.flatMap((death) => death.components));
  return endsWithoutStore(context)
    .filter((name) => died.has(name) && activity.autoAckers.has(name))
    .map((name) => ({
      reason: `${plain(name)} uses auto-ack and died. Only lifecycle.effects can show what it had finished.`,
      remedies: [remedies.effects],
    }));
};
