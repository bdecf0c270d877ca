import { BatchWriter } from './batch-writer.js';
import { decode } from './codec.js';
import type { ObservationBatch } from './generated.js';
import { type BatchHeader, extendedKinds, type Kind, type Observation } from './observation.js';

/** Turns observations into the columns of a batch. */
export function packBatch(header: BatchHeader, rows: readonly Observation[]): ObservationBatch {
  const writer = new BatchWriter();
  for (const row of rows) writer.add(row);
  return decode('ObservationBatch', writer.take(header));
}

function misfit(what = 'columns'): never {
  throw new Error(`the ${what} of a batch do not fit together`);
}

const none: readonly never[] = [];

const extendedKindNamed = (name: string): Kind =>
  extendedKinds.find((kind) => kind === name) ?? 'queueDeclared';

/**
 * Turns the columns of a batch back into observations. Throws if the columns don't fit together, which Avro can't
 * check. Observations with the same single key share one list of keys.
 */
export function unpackBatch(batch: ObservationBatch): Observation[] {
  const { strings, first, baseMs, keys, parents } = batch;
  if (first < 0 || !Number.isFinite(baseMs + (batch.sentAtMs ?? 0)))
    throw new Error('a batch has an impossible number or time');
  const text = (index: number | undefined): string => strings[index ?? -1] ?? misfit();
  if (keys.some((index) => strings[index] === undefined)) misfit();
  const singleKeys = Array<readonly string[] | undefined>(strings.length);
  let [keysTaken, parentsTaken] = [0, 0];

  function takeKeys(count: number): readonly string[] {
    if (count < 0 || (keysTaken += count) > keys.length) misfit('lists');
    if (count !== 1) return count === 0 ? none : keys.slice(keysTaken - count, keysTaken).map(text);
    const index = keys[keysTaken - 1] ?? misfit();
    return (singleKeys[index] ??= [text(index)]);
  }

  return batch.kind.map((kind, index) => {
    const count = batch.parentCount[index] ?? misfit();
    if (count < 0 || (parentsTaken += count) > parents.length) misfit('lists');
    const parent = count === 0 ? undefined : parents[parentsTaken - count];
    const group = text(batch.group[index]);
    return {
      kind: kind === 'queueDeclared' ? extendedKindNamed(group) : kind,
      timeMs: baseMs + (batch.offsetUs[index] ?? misfit()) / 1000,
      subject: first + index - (batch.distance[index] ?? misfit()),
      ageUs: batch.ageUs[index] ?? misfit(),
      component: text(batch.component[index]),
      queue: text(batch.queue[index]),
      exchange: text(batch.exchange[index]),
      routingKey: text(batch.routingKey[index]),
      peer: text(batch.peer[index]),
      originIncarnation: text(batch.originIncarnation[index]),
      originNumber: batch.originNumber[index] ?? misfit(),
      flags: batch.flags[index] ?? misfit(),
      matches: batch.matches[index] ?? misfit(),
      undecided: batch.undecided[index] ?? misfit(),
      fault: text(batch.fault[index]),
      detail: text(batch.detail[index]),
      digest: batch.digest[index] ?? misfit(),
      group,
      keys: takeKeys(batch.keyCount[index] ?? misfit()),
      parents:
        parent === undefined || kind === 'received'
          ? none
          : count === 1
            ? [parent]
            : parents.slice(parentsTaken - count, parentsTaken),
      // A delivery has no parents, and its size travels in their place.
      bytes: kind === 'received' ? parent : undefined,
    };
  });
}
