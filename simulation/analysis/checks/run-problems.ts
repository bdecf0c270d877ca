import type { Check } from './check.js';

/** Passes on what went wrong with the run itself while it was going, such as a Tool or a proxy that died. */
export const runProblems: Check = ({ manifest: { spoiled, problems } }) =>
  [...spoiled, ...problems].map((reason) => ({ reason }));
