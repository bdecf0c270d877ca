// A name in a message may be a field's, as `total` is, or it may be data, as a customer's name is when it is the key of a
// map. Nothing in JSON tells the two apart, and data must not be recorded.

/** A name of any other shape, such as an address, is data for sure. */
export const fieldName = /^[A-Za-z_][A-Za-z_-]{0,39}\d{0,2}$/;

/** The words of a name or a text, in lower case. Both `orderId` and `ORDER_ID` give `order` and `id`. */
export const wordsOf = (text: string): string[] =>
  (text.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g) ?? []).map((word) => word.toLowerCase());

const lettersOf = (name: string): string => wordsOf(name).join('');

const idWords = new Set('id ids key keys ref reference no nr number uuid guid'.split(' '));
export const isIdName = (name: string): boolean => idWords.has(wordsOf(name).at(-1) ?? '');
const envelopeWords = new Set(
  'body data payload message msg event detail content meta metadata value item items args kwargs before after'.split(
    ' ',
  ),
);

/**
 * Returns a test of whether a name on the way to an event's key may be recorded. An adapter must decide that at the first
 * message, so it goes by the name alone: that of an id, that of a usual envelope, or one made of words from `stated`.
 *
 * @param stated What the scenario says of where keys are, such as `body.orderId`.
 */
export function keyFieldNames(stated: readonly string[]): (name: string) => boolean {
  const statedWords = new Set(stated.flatMap(wordsOf));
  const statedNames = new Set(stated.flatMap((text) => text.split(/[^\w-]+/).map(lettersOf)));
  return (name) => {
    const words = wordsOf(name);
    return (
      isIdName(name) ||
      words.every((word) => statedWords.has(word) || envelopeWords.has(word)) ||
      statedNames.has(lettersOf(name))
    );
  };
}
