import { plain } from '../../../base/text.js';
import type { Check } from './check.js';

/**
 * If some observations of a source are missing, they may have been the only trace of an event. That event would not
 * even be counted as `unknown`.
 */
export const unobservedSources: Check = ({ context }) => {
  const names = context.componentsWithGaps.filter((name) => context.rules.sources?.includes(name) ?? true);
  const reason = `Observations of ${plain(names.join(', '))} are missing, so some of its events may not have been counted at all.`;
  return names.length > 0 ? [{ reason }] : [];
};
