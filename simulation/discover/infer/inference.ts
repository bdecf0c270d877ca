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
