import type { ObservationBatch } from './generated.js';
import { type BatchHeader, extendedKinds, type Kind, type Observation } from './observation.js';

const extended: ReadonlySet<string> = new Set(extendedKinds);
const isExtended = (kind: string): kind is (typeof extendedKinds)[number] => extended.has(kind);

/**
 * Version 1 of the wire schema has no column for a body's size, and a new column would break its readers. A delivery has
 * no parents, and those readers ignore any that it has, so its size travels as its one entry in `parents`.
 */
const hasSize = (row: Observation): row is Observation & { bytes: number } =>
  row.kind === 'received' && row.bytes !== undefined;

/**
 * Turns observations into the columns of a batch. Each distinct string is stored once, and the columns hold its
 * index.
 */
export function packBatch(header: BatchHeader, rows: readonly Observation[]): ObservationBatch {
  const indexes = new Map<string, number>([['', 0]]);
  const intern = (text: string): number => {
    if (text === '') return 0;
    let index = indexes.get(text);
    if (index === undefined) indexes.set(text, (index = indexes.size));
    return index;
  };
  // Neighbouring rows mostly have the same text, and comparing with the previous one is cheaper than a lookup.
  const texts = (read: (row: Observation) => string): number[] => {
    let [last, index] = ['', 0];
    return rows.map((row) => {
      const text = read(row);
      return text === last ? index : (index = intern((last = text)));
    });
  };
  const baseMs = rows[0]?.timeMs ?? 0;
  const keys: number[] = [];
  const parents: number[] = [];
  for (const row of rows) {
    for (const key of row.keys) keys.push(intern(key));
    if (hasSize(row)) parents.push(row.bytes);
    else for (const parent of row.parents) parents.push(parent);
  }
  return {
    system: header.system,
    systemVersion: header.systemVersion,
    run: header.run,
    instance: header.instance,
    incarnation: header.incarnation,
    components: header.components,
    first: header.first,
    ending: header.ending,
    sentAtMs: header.sentAtMs,
    baseMs,
    kind: rows.map(({ kind }) => (isExtended(kind) ? 'queueDeclared' : kind)),
    offsetUs: rows.map((row) => Math.round((row.timeMs - baseMs) * 1000)),
    distance: rows.map((row, index) => header.first + index - row.subject),
    ageUs: rows.map((row) => row.ageUs),
    component: texts((row) => row.component),
    queue: texts((row) => row.queue),
    exchange: texts((row) => row.exchange),
    routingKey: texts((row) => row.routingKey),
    peer: texts((row) => row.peer),
    originIncarnation: texts((row) => row.originIncarnation),
    originNumber: rows.map((row) => row.originNumber),
    flags: rows.map((row) => row.flags),
    matches: rows.map((row) => row.matches),
    undecided: rows.map((row) => row.undecided),
    fault: texts((row) => row.fault),
    detail: texts((row) => row.detail),
    digest: rows.map((row) => row.digest),
    group: texts((row) => (isExtended(row.kind) ? row.kind : row.group)),
    keyCount: rows.map((row) => row.keys.length),
    keys,
    parentCount: rows.map((row) => (hasSize(row) ? 1 : row.parents.length)),
    parents,
    // This must come last, because building the columns above adds to `indexes`.
    strings: [...indexes.keys()],
  };
}

function cell<Value>(column: readonly Value[], index: number): Value {
  const value = column[index];
  if (value === undefined) throw new Error('the columns of a batch do not fit together');
  return value;
}

const none: readonly never[] = [];

/**
 * `keys` and `parents` hold the lists of all rows, one after another. The function returned takes the next `count`
 * entries.
 */
function slicer<Value>(column: readonly Value[]): (count: number) => readonly Value[] {
  let taken = 0;
  return (count) => {
    if (count < 0 || taken + count > column.length)
      throw new Error('the lists of a batch do not fit together');
    return count === 0 ? none : column.slice(taken, (taken += count));
  };
}

/**
 * Turns the columns of a batch back into observations. Throws if the columns don't fit together, which Avro can't
 * check.
 */
export function unpackBatch(batch: ObservationBatch): Observation[] {
  if (batch.first < 0 || !Number.isFinite(batch.baseMs + (batch.sentAtMs ?? 0))) {
    throw new Error('a batch has an impossible number or time');
  }
  const text = (column: readonly number[], index: number): string => cell(batch.strings, cell(column, index));
  const takeKeys = slicer(batch.keys.map((index) => cell(batch.strings, index)));
  const takeParents = slicer(batch.parents);
  const kindAt = (index: number): Kind => {
    const name = text(batch.group, index);
    return isExtended(name) ? name : 'queueDeclared';
  };
  return batch.kind.map((kind, index) => ({
    kind: kind === 'queueDeclared' ? kindAt(index) : kind,
    timeMs: batch.baseMs + cell(batch.offsetUs, index) / 1000,
    subject: batch.first + index - cell(batch.distance, index),
    ageUs: cell(batch.ageUs, index),
    component: text(batch.component, index),
    queue: text(batch.queue, index),
    exchange: text(batch.exchange, index),
    routingKey: text(batch.routingKey, index),
    peer: text(batch.peer, index),
    originIncarnation: text(batch.originIncarnation, index),
    originNumber: cell(batch.originNumber, index),
    flags: cell(batch.flags, index),
    matches: cell(batch.matches, index),
    undecided: cell(batch.undecided, index),
    fault: text(batch.fault, index),
    detail: text(batch.detail, index),
    digest: cell(batch.digest, index),
    group: text(batch.group, index),
    keys: takeKeys(cell(batch.keyCount, index)),
    parents: kind === 'received' ? none : takeParents(cell(batch.parentCount, index)),
    bytes: kind === 'received' ? takeParents(cell(batch.parentCount, index))[0] : undefined,
  }));
}
