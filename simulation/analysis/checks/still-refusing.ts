import type { Check } from './check.js';

const retry = {
  purpose: 'Have the workload retry refused events',
  under: 'workload',
  line: 'retry: { times: 10, after: 1s }',
};

/** Even where refusals are allowed, the workload's entry point must be seen to take events again after them. */
export const stillRefusing: Check = ({ sources }) => {
  const reason =
    'The entry was still refusing events when the workload ended, so it may never have recovered.';
  return sources.isStillRefusing ? [{ reason, remedies: [retry] }] : [];
};
