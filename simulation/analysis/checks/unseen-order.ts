import type { Check } from './check.js';

const readOrderFromStore = {
  purpose: 'Give each group several events, and read their order from the store',
  under: 'lifecycle',
  line: 'order: { by: YOUR EXPRESSION, in: effects }',
};

/** If no group of `lifecycle.order` had two events to compare, "none out of order" says nothing. */
export const unseenOrder: Check = ({ measured }) => {
  if (measured.order?.groups !== 0 || measured.lifecycles.emitted === 0) return [];
  const reason = 'No group of lifecycle.order had two events whose order could be seen.';
  return [{ reason, remedies: [readOrderFromStore] }];
};
