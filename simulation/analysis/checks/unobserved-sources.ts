import { plain } from '../../../base/text.js';
import type { Check } from './check.js';
import * as remedies from './remedies.js';

/**
 * If some observations of a source are missing, they may have been the only trace of an event. That event would not
 * even be counted as `unknown`.
 */
export const unobservedSources: Check = ({ context }) => {
  const { unobserved = [], producers = [], accepted } = context.system.final ?? {};
  const isEnd = (name: string): boolean => context.ends.flat().some(({ component }) => component === name);
  const [unseen] = accepted ? [] : producers.filter((name) => unobserved.includes(name) && !isEnd(name));
  if (unseen !== undefined)
    return [
      {
        reason: `${plain(unseen)} has adapter: none, so an event of its that got nowhere is not counted.`,
        remedies: [remedies.accepted],
      },
    ];
  const names = context.componentsWithGaps.filter((name) => context.rules.sources?.includes(name) ?? true);
  const reason = `Observations of ${plain(names.join(', '))} are missing, so some of its events may not have been counted at all.`;
  return names.length > 0 ? [{ reason }] : [];
};
