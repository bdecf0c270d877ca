import { counted } from '../../../base/text.js';
import { readsFigure } from '../../scenario/report-variables.js';
import type { Check, Evidence } from './check.js';
import * as remedies from './remedies.js';

/** An expectation that reads `lifecycles.refused` shows that the user knows some events may not get in. */
export const allowsRefusals = ({ manifest }: Evidence): boolean =>
  readsFigure(manifest.expect, 'lifecycles.refused');

/**
 * A source may store an event, and then tell its caller that it failed. Such an event looks refused but should have
 * been delivered, and only `lifecycle.accepted` can show that.
 */
export const refusedEvents: Check = (evidence) => {
  const { refused } = evidence.measured.lifecycles;
  if (refused === 0 || evidence.context.system.final?.accepted || allowsRefusals(evidence)) return [];
  return [
    {
      reason: `${counted(refused, 'event')} got no confirm or 2xx. If the source stored any of them anyway, those are lost.`,
      remedies: [
        remedies.accepted,
        { purpose: 'Or allow refusals', under: 'expect', line: `- lifecycles.refused <= ${refused}` },
      ],
    },
  ];
};
