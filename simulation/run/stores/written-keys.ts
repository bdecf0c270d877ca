import { addTo } from '../../../base/sets.js';
import { mayBeSameTable, tableParts } from '../../../base/targets.js';
import { counted, quoted } from '../../../base/text.js';
import { sortByKeyColumn } from '../../../ledger/context/key-columns.js';
import { effectsOfWrites } from '../../../ledger/context/writes.js';
import { type CallRecord, problemInWords } from '../../../ledger/fold/calls.js';
import type { Ledger } from '../../../ledger/fold/ledger.js';
import type { WrittenSource } from '../../scenario/store-sources.js';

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
  /** `accepted` asks only whether a key was ever stored, and its rows are often updated later without that key. */
  isAccepted: boolean;
  /** Whether a function that this component calls could be what writes to the target. */
  mayWrite: (component: string) => boolean;
  /** When the traffic began. Earlier writes without a key, such as those of a migration, don't matter. */
  startMs: number;
}

const maxTargetsNamed = 5;
const mayHaveEffect = ({ outcome }: CallRecord): boolean =>
  ['committed', 'partly', 'unknown'].includes(outcome);

function isWriteTo(call: CallRecord, { dependency, by, pattern }: WrittenSource): boolean {
  if (call.dependency !== dependency || call.kind === 'read') return false;
  return by === 'table'
    ? call.kind !== 'function' && mayBeSameTable(call.target, pattern)
    : call.target === pattern;
}

function whyUnseen({ dependency }: WrittenSource, { calls, incarnations }: Ledger): string | undefined {
  const unreadable = calls.problems.find(
    (each) => each.dependency === dependency && each.kind === 'unreadable',
  );
  if (unreadable) return problemInWords(unreadable);
  const hasGap = [...incarnations.values()].some((incarnation) => incarnation.missing() > 0);
  return hasGap || calls.hasTooManyKeyless ? 'Some observations are missing.' : undefined;
}

function nothingSeen({ dependency, by, pattern }: WrittenSource, keyed: readonly CallRecord[]): string {
  const others = keyed.filter((call) => call.dependency === dependency && call.kind !== 'read');
  const names = [...new Set(others.map(({ target, verb }) => target || verb))].slice(0, maxTargetsNamed);
  const hint =
    names.length > 0
      ? `Events were written with ${names.map(quoted).join(', ')}`
      : `Nor did any other write to ${dependency} carry an event's key. The components must connect to the address that they are given`;
  return `The proxy saw no write to the ${by} ${quoted(pattern)}. ${hint}.`;
}

/** A row is recorded without a key, and again with it, if the proxy learns the key's column later. */
function withoutLearnt(keyless: readonly CallRecord[], keyed: readonly CallRecord[]): CallRecord[] {
  const idOf = ({ digest, commit, shape }: CallRecord): string => `${digest} ${commit} ${shape}`;
  const learnt = new Set(keyed.map(idOf));
  return keyless.filter((call) => !learnt.has(idOf(call)));
}

/** Reads a target's keys from the calls that the proxy has reported so far. */
export function writtenKeys(source: WrittenSource, reading: WriteReading): WrittenKeys {
  const { ledger, keyExpression, isAccepted, mayWrite, startMs } = reading;
  const unread = (problem: string): WrittenKeys => ({ lines: [], unsure: [], problem });
  const unseen = whyUnseen(source, ledger);
  if (unseen !== undefined) return unread(unseen);

  const { keyed } = ledger.calls;
  const own = keyed.filter((call) => isWriteTo(call, source));
  const { chosen, keyless: byChance, rivals } = sortByKeyColumn(own, keyExpression, source.column);
  if (rivals)
    return unread(
      `Both ${rivals.map(quoted).join(' and ')} hold keys of events. Say with column which one is the event's own.`,
    );
  const schemas = new Set(own.map(({ target }) => tableParts(target).schema ?? 'public'));
  if (source.by === 'table' && tableParts(source.pattern).schema === undefined && schemas.size > 1)
    return unread(
      "Tables of that name in several schemas were written. Put the schema before the table's name.",
    );

  const keyless = [
    ...withoutLearnt(
      ledger.calls.keyless.filter((call) => isWriteTo(call, source)),
      own,
    ),
    ...byChance,
  ].filter((call) => call.endMs >= startMs && mayHaveEffect(call));
  // Where events are inserted, an update without a key only changes a row that is there already.
  const areInserted = chosen.some(({ kind }) => kind === 'insert' || kind === 'upsert');
  const blind = keyless.filter(({ kind }) => kind !== 'delete' && !(kind === 'update' && areInserted));
  if (blind.length > 0)
    return unread(
      `${counted(blind.length, 'write')} to ${quoted(source.pattern)} carried no key that the proxy knew. If a column holds the key as it is, name it with column.`,
    );
  if (chosen.length === 0) return unread(nothingSeen(source, keyed));

  const byKey = new Map<string, Set<CallRecord>>();
  for (const call of chosen.sort((a, b) => a.endMs - b.endMs || a.number - b.number))
    for (const key of call.keys) addTo(byKey, key, call);
  const hidden = keysGivenToFunctions(source, keyed, mayWrite);
  const clearedAtMs = Math.max(
    -Infinity,
    ...new Set(keyless.filter(({ kind }) => kind === 'delete').map(({ endMs }) => endMs)),
  );
  const effects = [...byKey].map(([key, [...calls]]) => {
    const direct = calls.filter(({ kind }) => kind !== 'function');
    const writers = new Set(direct.map(({ component }) => component));
    const deliveries = ledger
      .stepsOf(key)
      .filter((step) => step.type === 'delivery' && writers.has(step.component));
    const atMs = direct.find(mayHaveEffect)?.endMs ?? Infinity;
    const written = effectsOfWrites(direct, deliveries.length > 1);
    // A delete without a key may have removed any row that was there.
    return { key, atMs, ...(atMs < clearedAtMs ? { count: 0, isUnsure: true } : written) };
  });
  const stored = effects.filter(({ count }) => count > 0).sort((a, b) => a.atMs - b.atMs);
  const storedKeys = new Set(stored.map(({ key }) => key));
  const unsure = effects
    .filter(({ count, isUnsure }) => isUnsure && !(isAccepted && count > 0))
    .map(({ key }) => key);
  return {
    column: chosen[0]?.column,
    lines: stored.flatMap(({ key, count }) => Array<string>(isAccepted ? 1 : count).fill(key)),
    unsure: [...new Set([...unsure, ...hidden.filter((key) => !storedKeys.has(key))])],
  };
}

/** A stored procedure or a script that was given a key may have written it anywhere. */
const keysGivenToFunctions = (
  { dependency, pattern }: WrittenSource,
  keyed: readonly CallRecord[],
  mayWrite: WriteReading['mayWrite'],
): string[] =>
  keyed
    .filter(
      (call) =>
        call.dependency === dependency &&
        call.kind === 'function' &&
        mayHaveEffect(call) &&
        (mayWrite(call.component) || call.target === pattern),
    )
    .flatMap(({ keys }) => keys);
