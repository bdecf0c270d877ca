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

/** Whether a part of a path or of a Redis key is a word, as `orders` and `v1` are. Any other may be a token or a person's data. */
export const isPlainWord = (part: string): boolean =>
  /^([:/ ]?|POST|PUT|PATCH|DELETE|[A-Za-z]?[a-z]+(([._-][a-z]|[A-Z][a-z])[a-z]+){0,4}\d{0,2})$/.test(part) &&
  !/[a-z]{20}/.test(part);
