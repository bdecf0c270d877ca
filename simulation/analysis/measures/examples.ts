import { byText } from '../../../base/sets.js';

const maxExamples = 5;
const collator = new Intl.Collator('en', { numeric: true });
const byKey = (a: string, b: string): number => collator.compare(a, b) || byText(a, b);

/** The examples are the lowest keys, so equal runs give equal ones. */
export const withExample = (examples: readonly string[], key: string): string[] =>
  [...new Set([...examples, key])].sort(byKey).slice(0, maxExamples);
