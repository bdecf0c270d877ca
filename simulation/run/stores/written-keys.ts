import { tableParts } from '../../../base/targets.js';
import { counted, quoted } from '../../../base/text.js';
import { sortByKeyColumn } from '../../../ledger/context/key-columns.js';
import { type EventWrites, WriteCounter, type WrittenEffects } from '../../../ledger/context/writes.js';
import { type CallRecord, problemInWords } from '../../../ledger/fold/calls.js';
import type { Ledger } from '../../../ledger/fold/ledger.js';
import type { WrittenSource } from '../../scenario/store-sources.js';
import { isWorkOf, isWriteTo, withSkipsResolved, writesByEvent } from './target-writes.js';

/** What the writes to a target say that it holds. */
export interface WrittenKeys {
  /** A key for each effect, in the order of the commits. */
  lines: string[];
  /** The keys that may have one line more than they have here. */
  unsure: string[];
  /** Why the writes that were seen can't be taken for all that there were. There are then no lines. */
  problem?: string;
  /** The column in which the keys were found. */
  column?: string | undefined;
}

export interface WriteReading {
  ledger: Ledger;
  keyExpression: string | null;
  /** The components whose `effects` the target is. With none it is `accepted`, which asks only whether a key was stored. */
  ends: readonly string[];
  /** When the traffic began. Earlier writes without a key, such as those of a migration, don't matter. */
  startMs: number;
}

/** The writes to a target, sorted by whether the key of their event is known. */
interface TargetWrites {
  chosen: CallRecord[];
  /** Only those that may have changed something. */
  keyless: CallRecord[];
}

const maxTargetsNamed = 5;
const mayHaveEffect = ({ outcome }: CallRecord): boolean =>
  ['committed', 'partly', 'unknown'].includes(outcome);
const adds = ({ kind }: CallRecord): boolean => kind === 'insert' || kind === 'upsert';

function whyUnseen({ dependency }: WrittenSource, { calls, incarnations }: Ledger): string | undefined {
  const unreadable = calls.problems.find(
    (each) => each.dependency === dependency && each.kind === 'unreadable',
  );
  if (unreadable) return problemInWords(unreadable);
  const hasGap = [...incarnations.values()].some((incarnation) => incarnation.missing() > 0);
  return hasGap || calls.hasTooManyKeyless ? 'Some observations are missing.' : undefined;
}

function nothingSeen(
  { dependency, by, pattern }: WrittenSource,
  { ledger: { calls }, ends }: WriteReading,
): string {
  const others = calls.keyed.filter((call) => call.dependency === dependency && call.kind !== 'read');
  const names = [
    ...new Set(others.map(({ component, target, verb }) => `${quoted(target || verb)} by ${component}`)),
  ];
  const outage = calls.problems.find((each) => each.dependency === dependency);
  const whyNone = outage
    ? problemInWords(outage)
    : `Nor did any other write to ${dependency} carry an event's key. Either the components could not reach it, or they do not use the address that they are given.`;
  const hint =
    names.length > 0 ? `Events were written with ${names.slice(0, maxTargetsNamed).join(', ')}.` : whyNone;
  return `The proxy saw no write${ends.length > 0 ? ` of ${ends.join(' or ')}` : ''} to the ${by} ${quoted(pattern)}. ${hint}`;
}

/** A row is recorded without a key, and again with it, if the proxy learns the key's column later. */
function withoutLearnt(keyless: readonly CallRecord[], keyed: readonly CallRecord[]): CallRecord[] {
  const idOf = ({ digest, commit, shape }: CallRecord): string => `${digest} ${commit} ${shape}`;
  const learnt = new Set(keyed.map(idOf));
  return keyless.filter((call) => !learnt.has(idOf(call)));
}

/** Returns a sentence instead if the writes can't be trusted. */
function writesTo(source: WrittenSource, reading: WriteReading): TargetWrites | string {
  const { ledger, keyExpression, ends, startMs } = reading;
  const [keyed = [], unkeyed = []] = [ledger.calls.keyed, ledger.calls.keyless].map((calls) =>
    calls.filter((call) => isWriteTo(call, source)),
  );
  const counts =
    ends.length > 0
      ? isWorkOf(ends, [...keyed, ...unkeyed.filter(({ endMs }) => endMs >= startMs)], ledger)
      : (): boolean => true;
  const own = keyed.filter(counts);
  const { chosen, keyless: byChance, rivals } = sortByKeyColumn(own, keyExpression, source.column);
  if (rivals)
    return `Both ${rivals.map(quoted).join(' and ')} hold keys of events. Say with column which one is the event's own.`;
  const schemas = new Set(own.map(({ target }) => tableParts(target).schema ?? 'public'));
  if (source.by === 'table' && tableParts(source.pattern).schema === undefined && schemas.size > 1)
    return "Tables of that name in several schemas were written. Put the schema before the table's name.";

  // Whoever deletes without a key may remove the ends' rows.
  const others = unkeyed.filter((call) => call.kind === 'delete' || counts(call));
  const keyless = [...withoutLearnt(others, keyed), ...byChance].filter(
    (call) => call.endMs >= startMs && mayHaveEffect(call),
  );
  // Where events are inserted, an update without a key only changes a row that is there already.
  const areAdded = chosen.some(adds);
  const blind = keyless.filter(({ kind }) => kind !== 'delete' && !(kind === 'update' && areAdded));
  if (blind.length > 0)
    return `${counted(blind.length, 'write')} to ${quoted(source.pattern)} carried no key that the proxy could be sure of. If a column holds the key as it is, name it with column.`;
  if (chosen.length === 0) return nothingSeen(source, reading);
  if (!chosen.some(mayHaveEffect) && chosen.some((call) => adds(call) && call.outcome === 'unchanged'))
    return `No write to ${quoted(source.pattern)} changed anything, as if the rows were there already. Empty it in system.setup.`;
  return {
    chosen: withSkipsResolved(chosen.sort((a, b) => a.endMs - b.endMs || a.number - b.number)),
    keyless,
  };
}

/** A stored procedure or a script that was given a key may have written it anywhere. */
function keysGivenToFunctions(
  { dependency, pattern }: WrittenSource,
  { ledger, ends }: WriteReading,
): string[] {
  const mayWrite = (component: string): boolean =>
    ends.length > 0 ? ends.includes(component) : !ledger.flow.receivers.has(component);
  return ledger.calls.keyed
    .filter((call) => call.dependency === dependency && call.kind === 'function' && mayHaveEffect(call))
    .filter(({ component, target }) => mayWrite(component) || target === pattern)
    .flatMap(({ keys }) => keys);
}

/** An accepted row is often updated later, and may be deleted once it has been sent. */
function acceptance({ calls }: EventWrites): WrittenEffects {
  const last = calls.findLast(({ outcome }) => outcome === 'committed');
  return last && last.kind !== 'delete'
    ? { count: 1, isUnsure: false }
    : { count: 0, isUnsure: calls.some(mayHaveEffect) };
}

/** Reads a target's keys from the calls that the proxy has reported so far. */
export function writtenKeys(source: WrittenSource, reading: WriteReading): WrittenKeys {
  const { ledger, ends } = reading;
  const writes = whyUnseen(source, ledger) ?? writesTo(source, reading);
  if (typeof writes === 'string') return { lines: [], unsure: [], problem: writes };

  const { chosen, keyless } = writes;
  const events = writesByEvent(
    chosen.filter(({ kind }) => kind !== 'function'),
    ends,
    ledger,
  );
  const counter = new WriteCounter([...events.values()]);
  const clearedAtMs = keyless.reduce(
    (last, { kind, endMs }) => (kind === 'delete' ? Math.max(last, endMs) : last),
    -Infinity,
  );
  // Updates that go by a row's own id name no event. If there are not equally many for each, a repeat may have made one.
  const hasOddUpdate =
    keyless.filter(({ kind }) => kind === 'update').length % Math.max(1, events.size) !== 0;
  const effects = [...events].map(([key, event]) => {
    const atMs = event.calls.find(mayHaveEffect)?.endMs ?? Infinity;
    // A delete without a key may have removed any row that was there.
    if (atMs < clearedAtMs) return { key, atMs, count: 0, isUnsure: true };
    if (ends.length === 0) return { key, atMs, ...acceptance(event) };
    const { count, isUnsure } = counter.effectsOf(event);
    return { key, atMs, count, isUnsure: isUnsure || (count > 0 && hasOddUpdate && event.mayBeRedone) };
  });
  const stored = effects.filter(({ count }) => count > 0).sort((a, b) => a.atMs - b.atMs);
  const storedKeys = new Set(stored.map(({ key }) => key));
  const hidden = keysGivenToFunctions(source, reading).filter((key) => !storedKeys.has(key));
  return {
    column: chosen[0]?.column,
    lines: stored.flatMap(({ key, count }) => Array<string>(count).fill(key)),
    unsure: [...new Set([...effects.filter(({ isUnsure }) => isUnsure).map(({ key }) => key), ...hidden])],
  };
}
