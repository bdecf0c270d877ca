import { byText } from '../../../base/sets.js';

const maxExamples = 5;
const collator = new Intl.Collator('en', { numeric: true });
const byKey = (a: string, b: string): number => collator.compare(a, b) || byText(a, b);

/** Adds a key to a short list of examples. The lowest keys are kept, so that equal runs give equal examples. */
export const withExample = (examples: readonly string[], key: string): string[] =>
  [...new Set([...examples, key])].sort(byKey).slice(0, maxExamples);
