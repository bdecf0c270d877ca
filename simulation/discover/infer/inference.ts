import { plain } from '../../../base/text.js';

/** A value for the scenario, with the sentence that says what it rests on. */
export interface Inference<Value = unknown> {
  value: Value;
  basis: string;
  /** What was seen has another explanation too. */
  isGuess?: boolean;
}

export const share = (count: number, total: number): string => `${count} of ${total} events`;

export const listed = (names: readonly string[]): string =>
  new Intl.ListFormat('en-GB').format([...new Set(names)]);

const examplesFollow = ' For example: ';

/** The last sentence of a doubt, with a few keys by which to look the events up. */
export const examplesOf = (events: readonly { key: string }[]): string =>
  `${examplesFollow}${events
    .slice(0, 3)
    .map(({ key }) => plain(key))
    .join(', ')}.`;

/** Keys are data, and stay out of the scenario. */
export const withoutExamples = (doubt: string): string => doubt.split(examplesFollow)[0] ?? doubt;
