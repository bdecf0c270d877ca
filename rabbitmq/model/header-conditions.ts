import { crc32 } from 'node:zlib';
import type { Observation } from '../../schemas/observation.js';
import { byText } from '../../base/sets.js';
import { detailOf, entriesOf, fieldValue, type Table, tableIn } from './tables.js';

const maxConditions = 256;
const maxExchanges = 1000;

const isComparable = (value: unknown): boolean =>
  value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isSafeInteger(value);

/** A binding's arguments, in one spelling. A value that we could not compare as the broker does is written as `[]`. */
export const conditionOf = (bindingArguments: Table | undefined): string =>
  detailOf(
    Object.fromEntries(
      entriesOf(bindingArguments)
        .map(([name, field]) => [name, isComparable(fieldValue(field)) ? fieldValue(field) : []] as const)
        .sort(([a], [b]) => byText(a, b)),
    ),
  );

export const conditionId = (condition: string): number => crc32(condition);

/** RabbitMQ's rule for a binding to a headers exchange. Undefined if it depends on a value that we can't compare. */
function matches(condition: Table, headers: Table): boolean | undefined {
  const mode = typeof condition['x-match'] === 'string' ? condition['x-match'] : 'all';
  const answers = Object.entries(condition)
    .filter(([name]) => name !== 'x-match' && (mode.endsWith('-with-x') || !name.startsWith('x-')))
    .map(([name, wanted]) => {
      const value = fieldValue(headers[name]);
      if (value === undefined) return false;
      // An argument with no value asks only that the header be there.
      if (wanted === null) return true;
      return isComparable(wanted) && isComparable(value) ? wanted === value : undefined;
    });
  const decisive = mode.startsWith('any');
  if (answers.includes(decisive)) return decisive;
  return answers.includes(undefined) ? undefined : !decisive;
}

/**
 * The arguments of the bindings that we have heard of. A recording may hold no header's value, so the sender of a
 * message tests its headers against these, and reports only which of them were met.
 */
export class HeaderConditions {
  readonly #byExchange = new Map<string, Map<number, Table>>();
  /** Exchanges that can hand a message to another exchange. */
  readonly #forwardingExchanges = new Set<string>();
  #count = 0;

  /** It changes whenever there is something new for a sender to know, and is 0 until then. */
  get version(): number {
    return this.#count === 0 ? 0 : this.#count + this.#forwardingExchanges.size;
  }

  learn({ kind, exchange, peer, detail }: Observation): void {
    const passesOn = kind === 'exchangeBound' || kind === 'exchangeDeclared' || kind === 'policyApplied';
    if (passesOn && peer !== '' && this.#forwardingExchanges.size < maxExchanges) this.#forwardingExchanges.add(exchange);
    if ((kind !== 'queueBound' && kind !== 'exchangeBound') || detail === '') return;
    const known = this.#byExchange.get(exchange) ?? new Map<number, Table>();
    if (known.has(conditionId(detail)) || this.#count >= maxConditions) return;
    this.#byExchange.set(exchange, known.set(conditionId(detail), tableIn(detail)));
    this.#count++;
  }

  /** The ids of the conditions that these headers meet and fail, of those that a message could come to. */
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
