import { type FieldDigest, type FieldDigests, fieldDigests } from '../../../base/field-digests.js';
import { mayBeSameTable } from '../../../base/targets.js';
import { type Delivery, endOf } from '../../../ledger/fold/steps.js';
import type { Judge } from '../../../ledger/judge/judge.js';
import { messageOutputId } from '../../../reporting/output-log.js';
import { messageId } from '../../../schemas/origin.js';
import type { KeyList } from '../stores/key-lists.js';

/** All that one event produced at one place. */
export interface Output {
  /** When it first got there. Undefined if nothing shows that. */
  atMs: number | undefined;
  /** The values of each field, the earliest first. */
  fields: Map<string, FieldDigest[]>;
  /** A later value replaces an earlier one, as with an UPDATE. */
  isOverwritten: boolean;
  /** The event succeeded, so nothing of this is missing. */
  isWhole: boolean;
}

/** The outputs at one place, by key. A place is an end's incoming messages, its writes to one target, or an `effects` command. */
export interface Place {
  component: string;
  /** What each field's path has before the name of its column, such as `shipments.`. A message has no columns. */
  prefix?: string;
  outputs: Map<string, Output>;
}

export type Outputs = Map<string, Place>;

/** What a run holds of its outputs before it is judged. */
export interface RawOutputs {
  logged: ReadonlyMap<string, FieldDigests>;
  /** What each `effects` held at the end. */
  stores: readonly KeyList[];
}

const firstEnd = (deliveries: readonly Delivery[]): number | undefined =>
  deliveries.length > 0 ? Math.min(...deliveries.map(endOf)) : undefined;

/** The further columns of each line that a command printed, by the key in its first. Tabs divide them. */
function columnsByKey({ lines }: KeyList): Map<string, FieldDigests[]> {
  const byKey = new Map<string, FieldDigests[]>();
  for (const line of lines) {
    const [key = '', ...cells] = line.split('\t').map((cell) => cell.trim());
    const columns = Object.fromEntries(cells.map((cell, index) => [`column${index + 2}`, cell]));
    if (cells.length > 0) byKey.set(key, [...(byKey.get(key) ?? []), fieldDigests('effects', columns)]);
  }
  return byKey;
}

/**
 * Sorts a run's outputs by place and by event. A message or a row of several events is left out, since batches vary.
 * `nameOf` gives the name that an event has in every run.
 */
export function outputsOf(
  judge: Judge,
  { logged, stores }: RawOutputs,
  nameOf: (key: string) => string,
): Outputs {
  const places: Outputs = new Map();
  const { context } = judge;
  const targets = context.system.final?.writtenTargets.filter(({ ends }) => ends.length > 0) ?? [];
  const hasAlternatives = context.rules.endsAt.some((entry) => entry.length > 1);
  const printed = stores.map((list) => ({ list, columns: columnsByKey(list) }));

  for (const [key, { outcome, handled }] of judge.judgements()) {
    function add(
      name: string,
      component: string,
      atMs: number | undefined,
      digests: FieldDigests,
      prefix = '',
    ): Output {
      const place = places.get(name) ?? { component, prefix, outputs: new Map<string, Output>() };
      const isWhole = outcome.class === 'succeeded';
      const output: Output = place.outputs.get(nameOf(key)) ?? {
        atMs,
        fields: new Map<string, FieldDigest[]>(),
        isOverwritten: false,
        isWhole,
      };
      for (const [field, digest] of Object.entries(digests))
        output.fields.set(field, [...(output.fields.get(field) ?? []), digest]);
      places.set(name, place);
      place.outputs.set(nameOf(key), output);
      return output;
    }
    const deliveries = handled.flat().sort((a, b) => endOf(a) - endOf(b));
    for (const delivery of deliveries) {
      const digests = logged.get(messageOutputId(key, delivery.digest));
      if (digests) add(`messages to ${delivery.component}`, delivery.component, endOf(delivery), digests);
    }
    // An event that reaches another end than without faults has no output there to compare with.
    const queues = [...new Set(deliveries.map(({ queue }) => queue))];
    if (hasAlternatives && queues.length > 0)
      add('ends', 'the ends', firstEnd(deliveries), fieldDigests('queues', queues));
    for (const call of context.callsOf(key).sort((a, b) => a.endMs - b.endMs)) {
      const { component, dependency, target, kind } = call;
      const digests = logged.get(messageId(call.incarnation.id, call.row));
      const isEffect = targets.some(
        (each) =>
          each.dependency === dependency &&
          each.ends.includes(component) &&
          mayBeSameTable(each.pattern, target),
      );
      if (!digests || !isEffect || call.outcome !== 'committed' || call.keys.length > 1) continue;
      const named = Object.entries(digests).map(([field, digest]) => [target + field, digest] as const);
      const name = `writes of ${component} to ${dependency} ${target}`;
      add(name, component, call.endMs, Object.fromEntries(named), `${target}.`).isOverwritten ||=
        kind !== 'insert';
    }
    for (const { list, columns } of printed) {
      const own = deliveries.filter(({ component }) => list.ends.includes(component));
      for (const digests of columns.get(key) ?? [])
        add(list.name, own[0]?.component ?? list.ends[0] ?? '', firstEnd(own), digests, 'effects.');
    }
  }
  return places;
}
