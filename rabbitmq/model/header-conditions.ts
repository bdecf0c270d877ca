import { crc32 } from 'node:zlib';
import type { Observation } from '../../schemas/observation.js';
import { byText } from '../../base/sets.js';
import { detailOf, entriesOf, fieldValue, type Table, tableIn } from './tables.js';

const maxConditions = 256;
const maxExchanges = 1000;

const isComparable = (value: unknown): boolean =>
  value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isSafeInteger(value);

/**
 * A binding's arguments as JSON, sorted by name, so that equal arguments give equal text. A value that we can't
 * compare the way the broker does, such as a float or a table, is written as `[]`.
 */
export const conditionOf = (bindingArguments: Table | undefined): string =>
  detailOf(
    Object.fromEntries(
      entriesOf(bindingArguments)
        .map(([name, field]) => [name, isComparable(fieldValue(field)) ? fieldValue(field) : []] as const)
        .sort(([a], [b]) => byText(a, b)),
    ),
  );

export const conditionId = (condition: string): number => crc32(condition);

/**
 * Whether headers match a binding of a headers exchange, by RabbitMQ's rules. Returns undefined if the answer
 * depends on a value that we can't compare.
 */
function matches(condition: Table, headers: Table): boolean | undefined {
  const mode = typeof condition['x-match'] === 'string' ? condition['x-match'] : 'all';
  const answers = Object.entries(condition)
    .filter(([name]) => name !== 'x-match' && (mode.endsWith('-with-x') || !name.startsWith('x-')))
    .map(([name, wanted]) => {
      const value = fieldValue(headers[name]);
      if (value === undefined) return false;
      // An argument with no value matches if the header is present, whatever its value.
      if (wanted === null) return true;
      return isComparable(wanted) && isComparable(value) ? wanted === value : undefined;
    });
  const decisive = mode.startsWith('any');
  if (answers.includes(decisive)) return decisive;
  return answers.includes(undefined) ? undefined : !decisive;
}

/**
 * The arguments of all known bindings, for modelling headers exchanges. A recording must not hold the values of a
 * message's headers. So the sender's adapter tests the headers against these arguments, and reports only which
 * bindings matched.
 */
export class HeaderConditions {
  readonly #byExchange = new Map<string, Map<number, Table>>();
  /** The exchanges that can pass a message to another exchange, by a binding or as their alternate. */
  readonly #forwardingExchanges = new Set<string>();
  #count = 0;

  /**
   * A number that rises whenever something is learnt that senders need for `test`. It is 0 while no binding has
   * arguments.
   */
  get version(): number {
    return this.#count === 0 ? 0 : this.#count + this.#forwardingExchanges.size;
  }

  learn({ kind, exchange, peer, detail }: Observation): void {
    const passesOn = kind === 'exchangeBound' || kind === 'exchangeDeclared' || kind === 'policyApplied';
    if (passesOn && peer !== '' && this.#forwardingExchanges.size < maxExchanges)
      this.#forwardingExchanges.add(exchange);
    if ((kind !== 'queueBound' && kind !== 'exchangeBound') || detail === '') return;
    const known = this.#byExchange.get(exchange) ?? new Map<number, Table>();
    if (known.has(conditionId(detail)) || this.#count >= maxConditions) return;
    this.#byExchange.set(exchange, known.set(conditionId(detail), tableIn(detail)));
    this.#count++;
  }

  /**
   * Tests a message's headers against every binding that it could reach from this exchange. Returns the ids of
   * those that match and those that don't, or undefined if there are none to test.
   */
  test(exchange: string, headers: Table = {}): { met: number[]; unmet: number[] } | undefined {
    if (this.#count === 0) return undefined;
    const ahead = this.#forwardingExchanges.has(exchange) ? [...this.#byExchange.keys()] : [exchange];
    const conditions = new Map(ahead.flatMap((name) => [...(this.#byExchange.get(name) ?? [])]));
    if (conditions.size === 0) return undefined;
    const sent = Object.assign(Object.create(null) as Table, Object.fromEntries(entriesOf(headers)));
    const answers = [...conditions].map(([id, condition]) => [id, matches(condition, sent)] as const);
    const idsWith = (wanted: boolean): number[] =>
      answers.flatMap(([id, answer]) => (answer === wanted ? [id] : []));
    return { met: idsWith(true), unmet: idsWith(false) };
  }
}
