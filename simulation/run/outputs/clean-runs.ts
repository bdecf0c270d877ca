import type { Comparison } from '../../recording/manifest.js';
import type { EventStore } from '../../workload/event-store.js';
import type { Output, Outputs, Place } from './outputs.js';
import { type ComparedLifecycle, ShownNames } from './shown-names.js';

/**
 * How a field behaves without faults. One that `sumsUp`, such as a running total, depends on which events came before it. One that
 * `followsOrder`, such as a moving average, also depends on their order.
 */
type Nature = 'steady' | 'sumsUp' | 'followsOrder' | 'leftOut';

/** A field with such a name that depends on the order is a generated id, whatever its format. */
const idName =
  /(?:[._-](?:id|ref|no|nr|number|serial|seq|sequence)|[a-z](?:Id|ID|Ref|No|Nr|Number|Serial|Seq|Sequence))(?:\[\])?$/;
const maxFieldsPerOutput = 3;
/** A field is a serial number if this share of its values is followed by the next higher one. */
const serialShare = 0.8;

const valuesOf = ({ fields }: Output, field: string): string[] =>
  (fields.get(field) ?? []).map(({ value }) => value);

function differs(clean: Output, other: Output, field: string): boolean {
  const [expected, found] = [valuesOf(clean, field), valuesOf(other, field)];
  // What was overwritten is gone from the store, and what only a retry writes, such as a count of attempts, is no result.
  const lasting = other.isOverwritten ? found.slice(expected.length === 0 ? found.length : -1) : found;
  return (
    expected.some((value) => !found.includes(value)) || lasting.some((value) => !expected.includes(value))
  );
}

const hasDate = ({ fields }: Output, field: string): boolean =>
  fields.get(field)?.some((digest) => digest.hasDate) ?? false;

const differsInDate = (clean: Output, other: Output, field: string): boolean =>
  hasDate(clean, field) && hasDate(other, field) && differs(clean, other, field);

/** The events that succeeded in both runs, each with its two outputs. */
const inBoth = (clean: Place | undefined, other: Place | undefined): [string, Output, Output][] =>
  [...(other?.outputs ?? [])].flatMap(([key, output]) => {
    const own = clean?.outputs.get(key);
    return own?.isWhole && output.isWhole ? [[key, own, output]] : [];
  });

const inOrder = ({ outputs }: Place): string[] =>
  [...outputs]
    .flatMap(([key, { atMs }]) => (atMs === undefined ? [] : { key, atMs }))
    .sort((a, b) => a.atMs - b.atMs)
    .map(({ key }) => key);

/** The events that had the same ones before them in both runs, with the same one last. */
function withSamePast(clean: Place, other: Place): Set<string> {
  const positions = new Map(inOrder(clean).map((key, position) => [key, position]));
  let [furthest, streak] = [-1, 2];
  return new Set(
    inOrder(other).filter((key, position) => {
      furthest = Math.max(furthest, positions.get(key) ?? Infinity);
      streak = furthest === position ? streak + 1 : 0;
      return streak > 2;
    }),
  );
}

/** The events up to the first that came out of turn. */
function withSameOrder(clean: Place, other: Place): Set<string> {
  const [expected, found] = [inOrder(clean), inOrder(other)];
  const first = found.findIndex((key, position) => key !== expected[position]);
  return new Set(first < 0 ? found : found.slice(0, first));
}

/** Whether the events in reverse end with a value that they also reach in their own order. */
function endsAlike(clean: Place, reversed: Place, field: string): boolean {
  const keys = inOrder(reversed);
  const valuesAt = ({ outputs }: Place, key = ''): string[] => {
    const output = outputs.get(key);
    return output ? valuesOf(output, field) : [];
  };
  const forward = new Set(keys.flatMap((key) => valuesAt(clean, key)));
  return valuesAt(reversed, keys.at(-1)).some((value) => forward.has(value));
}

/** Whether the field is inside the other, as `body.lines[].sku` is inside `body.lines`. */
const isInside = (field: string, other: string): boolean =>
  field.startsWith(other) && /^[.[]/.test(field.slice(other.length));

function isSerial({ outputs }: Place, field: string): boolean {
  const digests = [...outputs.values()].flatMap(({ fields }) => fields.get(field) ?? []);
  const nexts = new Map(digests.map(({ value, next }) => [value, next]));
  const followed = [...nexts].filter(([value, next]) => next !== value && nexts.has(next));
  return nexts.size > 1 && followed.length >= serialShare * (nexts.size - 1);
}

/**
 * What a system puts out when nothing goes wrong, to compare a run with faults against.
 *
 * Two runs with the same events show which fields differ anyway, and those are left out. A run with the events in reverse
 * shows which depend on the order. A serial number among those is left out too, since any retry may skip one. The others are
 * compared only where the fault has not changed the order. For example, a running balance is found to be wrong after a
 * duplicate, and is not blamed after two payments have changed places.
 *
 * A later run shows which fields change as time passes. Those are left out, except for a date, which may then have either value.
 */
export class CleanRuns {
  readonly #ignored: readonly string[];
  readonly #names: ShownNames;
  readonly #runs: Outputs[] = [];
  readonly #later: Outputs[] = [];
  #reversed: Outputs | undefined;
  readonly #natures = new Map<string, Nature>();

  constructor(lifecycle: ComparedLifecycle, events: Pick<EventStore, 'slice'> = []) {
    this.#ignored = lifecycle.compare ? lifecycle.compare.ignore : [];
    this.#names = new ShownNames(lifecycle, events);
  }

  /** The last run that is added is the one that is compared with. */
  add(outputs: Outputs): undefined {
    this.#runs.push(outputs);
    this.#natures.clear();
  }

  /** Adds a run that was made after one with faults. */
  addLater(outputs: Outputs): undefined {
    this.#later.push(outputs);
    this.#natures.clear();
  }

  addReversed(outputs: Outputs): undefined {
    this.#reversed = outputs;
    this.#natures.clear();
  }

  compare(outputs: Outputs): Comparison {
    const [compared, leftOut] = [new Set<string>(), new Set<string>()];
    const different: Comparison['different'] = [];
    for (const [name, place] of outputs) {
      const clean = this.#runs.at(-1)?.get(name);
      if (!clean) continue;
      const comparable = { sumsUp: withSamePast(clean, place), followsOrder: withSameOrder(clean, place) };
      const natureOf = (field: string): Nature => this.#natureOf(name, clean, field);
      const forward = [...this.#runs, ...this.#later].flatMap((run) => run.get(name) ?? []);
      const shown = this.#names.at({ forward, reversed: this.#reversed?.get(name) });
      const isIgnored = (field: string): boolean =>
        this.#isListed(field) || this.#ignored.includes(shown(field));
      const hasNewDate = this.#newDates(name, clean);
      for (const [key, expected, found] of inBoth(clean, place)) {
        const all = [...new Set([...expected.fields.keys(), ...found.fields.keys()])];
        const partsOf = (field: string): string[] =>
          field.endsWith('[]') ? all.filter((each) => isInside(each, field)) : [];
        const fields = all.filter((field) => {
          if (isIgnored(field)) return false;
          // The items of a list are compared whole only where that can tell more than their fields do.
          const parts = partsOf(field);
          if (parts.length > 0)
            return parts.every(
              (part) => !isIgnored(part) && natureOf(part) === 'steady' && !differs(expected, found, part),
            );
          const nature = natureOf(field);
          if (nature === 'leftOut') leftOut.add(shown(field));
          return nature === 'steady' || (nature !== 'leftOut' && comparable[nature].has(key));
        });
        if (fields.length > 0) compared.add(key);
        const wrong = fields
          .filter((field) => differs(expected, found, field) && !hasNewDate(key, expected, found, field))
          .map(shown);
        for (const field of [...new Set(wrong)].sort().slice(0, maxFieldsPerOutput))
          different.push([key, place.component, field]);
      }
    }
    return { compared: compared.size, different, leftOut: [...leftOut].sort() };
  }

  differsInADate(outputs: Outputs): boolean {
    return [...outputs].some(([name, place]) => {
      const clean = this.#runs.at(-1)?.get(name);
      const counts = (field: string): boolean =>
        clean !== undefined && !this.#isListed(field) && this.#natureOf(name, clean, field) !== 'leftOut';
      return inBoth(clean, place).some(([, expected, found]) =>
        [...found.fields.keys()].some((field) => differsInDate(expected, found, field) && counts(field)),
      );
    });
  }

  /** Returns a test of whether an event's field differs only because its date has moved on, as it has in a later run. */
  #newDates(
    name: string,
    clean: Place,
  ): (key: string, expected: Output, found: Output, field: string) => boolean {
    const later = this.#later.flatMap((run) => inBoth(clean, run.get(name)));
    const moved = new Set(
      later.flatMap(([, one, other]) =>
        [...other.fields.keys()].filter((field) => differsInDate(one, other, field)),
      ),
    );
    return (key, expected, found, field) => {
      if (!moved.has(field) || !hasDate(found, field)) return false;
      const own = this.#later
        .flatMap((run) => run.get(name)?.outputs.get(key) ?? [])
        .filter(({ isWhole }) => isWhole);
      // A later run may have fewer events, and then shows nothing about the others.
      if (own.length === 0) return true;
      const [before, after] = [valuesOf(expected, field), own.flatMap((output) => valuesOf(output, field))];
      const changed = valuesOf(found, field).filter((value) => !before.includes(value));
      return changed.length > 0 && changed.every((value) => after.includes(value));
    };
  }

  #isListed(field: string): boolean {
    return this.#ignored.some((name) => field === name || isInside(field, name));
  }

  #natureOf(name: string, clean: Place, field: string): Nature {
    const id = `${name}\0${field}`;
    const nature = this.#natures.get(id) ?? this.#learnNature(name, clean, field);
    this.#natures.set(id, nature);
    return nature;
  }

  #learnNature(name: string, clean: Place, field: string): Nature {
    const differsIn = (run: Outputs | undefined): boolean =>
      inBoth(clean, run?.get(name)).some(([, one, other]) => differs(one, other, field));
    const driftsIn = (run: Outputs): boolean =>
      inBoth(clean, run.get(name)).some(
        ([, one, other]) => differs(one, other, field) && !differsInDate(one, other, field),
      );
    if (this.#runs.some(differsIn) || this.#later.some(driftsIn)) return 'leftOut';
    const reversed = this.#reversed?.get(name);
    const wasReversed = inBoth(clean, reversed).length > 0;
    if (wasReversed && !differsIn(this.#reversed)) return 'steady';
    if (idName.test(field) || isSerial(clean, field)) return 'leftOut';
    return reversed && endsAlike(clean, reversed, field) ? 'sumsUp' : 'followsOrder';
  }
}
