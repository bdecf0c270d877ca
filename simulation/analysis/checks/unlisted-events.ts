import { counted, quoted } from '../../../base/text.js';
import type { Check } from './check.js';
import * as remedies from './remedies.js';

/** If `lifecycle.accepted` leaves out events that did get in, it may leave out lost events too, and so hide them. */
export const unlistedEvents: Check = ({ sources: { unlisted } }) => {
  if (unlisted.count === 0) return [];
  const reason = `lifecycle.accepted does not list ${counted(unlisted.count, 'event')} that got in, such as ${quoted(unlisted.example)}.`;
  return [{ reason, remedies: [remedies.accepted] }];
};
