import type { Check } from './check.js';

const addWorkload = {
  purpose: 'Send some events',
  under: 'the top level',
  line: "workload: { template: { id: 'e-${n}' }, count: 100, to: { queue: YOUR QUEUE } }",
};

/** A run without events cannot lose any, so it proves nothing. */
export const noTraffic: Check = ({ measured: { lifecycles } }) => {
  if (lifecycles.emitted > 0) return [];
  // If events were refused, something is sending them already, and a workload would not help.
  const remedies = lifecycles.refused > 0 ? [] : [addWorkload];
  return [{ reason: 'There was no traffic: no event was emitted.', remedies }];
};
