import { pathsIn } from '../../../base/expressions/expression.js';
import { wordsOf } from '../../../base/field-names.js';
import { messageVariableTypes } from '../../../base/messages/message-variables.js';
import { addTo } from '../../../base/sets.js';
import type { LifecycleSpec } from '../../scenario/lifecycle-section.js';
import type { EventStore } from '../../workload/event-store.js';
import type { Output, Place } from './outputs.js';

export type ComparedLifecycle = Pick<LifecycleSpec, 'compare'> & Partial<Pick<LifecycleSpec, 'key' | 'keys'>>;

/** What the runs without faults put out at one place. */
export interface Evidence {
  forward: readonly Place[];
  reversed: Place | undefined;
}

/** With fewer events, a name that is in all of them may well be data. */
const leastEvents = 3;
const maxEventsRead = 1000;
const maxBytesRead = 20_000;

/** `body.lines[].sku` has the steps `body`, `.lines`, `[]` and `.sku`. */
const stepsOf = (path: string): string[] => path.split(/(?=[.[])/);

const startsOf = (path: string): string[] =>
  stepsOf(path).map((_, index, steps) => steps.slice(0, index + 1).join(''));

/** The words in the events' values, which are what remains of their JSON without its names. */
function wordsIn(events: Pick<EventStore, 'slice'>): Set<string> {
  const texts = events.slice(0, maxEventsRead).map(({ content, routingKey, url, properties }) => {
    const rest = JSON.stringify([routingKey, url, properties], (_, value: unknown) =>
      typeof value === 'bigint' ? 0 : value,
    );
    return `${content.toString('utf8', 0, maxBytesRead)} ${rest}`.replace(/"[^"]{0,100}"\s*:/g, ' ');
  });
  return new Set(texts.flatMap(wordsOf));
}

/** The names that this object has in the output. */
const namesIn = ({ fields }: Output, object: string): string[] => [
  ...new Set(
    [...fields.keys()].flatMap((field) =>
      field.startsWith(`${object}.`) ? stepsOf(field.slice(object.length)).slice(0, 1) : [],
    ),
  ),
];

/** The names that the object has for every event, if it is a record. An object that gathers names as events come is a map. */
function constantNames(object: string, { forward, reversed }: Evidence): string[] {
  const shapesByKey = new Map<string, Set<string>>();
  for (const { outputs } of reversed ? [...forward, reversed] : forward)
    for (const [key, output] of outputs) {
      const names = output.isWhole ? namesIn(output, object) : [];
      if (names.length > 0) addTo(shapesByKey, key, names.sort().join(''));
    }
  const ofEvents = [...shapesByKey.values()];
  const shapes = [...new Set(ofEvents.flatMap((own) => [...own]))].map(stepsOf);
  // The first name to enter such a map is there for every event. Only a run in another order shows that up.
  const mayGather = reversed ? ofEvents.some(({ size }) => size > 1) : shapes.length > 1;
  if (ofEvents.length < leastEvents || mayGather) return [];
  return (shapes[0] ?? []).filter((name) => shapes.every((shape) => shape.includes(name)));
}

/**
 * Decides by which name a field of an output is reported. Fields are compared under their whole paths, which may hold data:
 * in `body.seen.Margaret`, the last name is a customer's. A path is shown only as far as each name is known to be a field's,
 * and then ends in `*`, as in `body.seen.*`.
 *
 * A name is known if the scenario states it. Otherwise it must be in a record, and be there for every event without faults.
 * The records are a body, a column's value, an item of a list, and each object on the way to the key. An object that is
 * nested elsewhere may be a map whose keys never change, and no number of events could rule that out.
 */
export class ShownNames {
  readonly #stated: ReadonlySet<string>;
  readonly #aroundKey: ReadonlySet<string>;
  readonly #hasCapitals: boolean;
  readonly #workloadWords: ReadonlySet<string>;

  constructor({ compare, key, keys }: ComparedLifecycle, events: Pick<EventStore, 'slice'>) {
    const keyPaths = [key ?? [], Object.values(keys?.components ?? {}), Object.values(keys?.queues ?? {})]
      .flat()
      .flatMap((source) => pathsIn(source, messageVariableTypes));
    const listed = compare ? [...compare.ignore, ...(compare.show ?? [])] : [];
    this.#aroundKey = new Set(keyPaths.flatMap((path) => startsOf(path.join('.'))));
    this.#stated = new Set([...this.#aroundKey, ...listed.flatMap(startsOf)]);
    this.#hasCapitals = keyPaths.some((path) => /^[A-Z]/.test(path.at(-1) ?? ''));
    this.#workloadWords = wordsIn(events);
  }

  /** Returns what gives the shown name of each field at one place. */
  at(evidence: Evidence): (field: string) => string {
    const prefix = evidence.forward[0]?.prefix ?? '';
    const fieldsByRecord = new Map<string, string[]>();
    const fieldsOf = (record: string): string[] => {
      const fields = fieldsByRecord.get(record) ?? constantNames(record, evidence);
      fieldsByRecord.set(record, fields);
      return fields;
    };
    return (field) => {
      const [first = '', ...steps] = stepsOf(field.slice(prefix.length));
      const root = prefix + first;
      let path = root;
      for (const step of steps) {
        const isRecord = path === root || path.endsWith('[]') || this.#aroundKey.has(path);
        const isKnown =
          step === '[]' ||
          this.#stated.has(path + step) ||
          (isRecord && !this.#looksLikeData(step.slice(1)) && fieldsOf(path).includes(step));
        if (!isKnown || step === '.*') return `${path}.*`;
        path += step;
      }
      return path;
    };
  }

  /** This is for data that is the same in every event, as when the workload has a single customer. */
  #looksLikeData(name: string): boolean {
    const isCapitalized = /^[A-Z]/.test(name) && !this.#hasCapitals;
    return isCapitalized || wordsOf(name).every((word) => this.#workloadWords.has(word));
  }
}
