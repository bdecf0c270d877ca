import { isAt } from '../../../ledger/context/handling.js';
import type { StoreLines } from '../../../ledger/context/store.js';
import { InputError } from '../../../base/errors.js';
import { type StoreSpec, storesOf } from '../../scenario/lifecycle-section.js';
import type { WrittenStore } from '../../recording/manifest.js';
import type { Testbed } from '../../testbed/testbed.js';
import { settlingCommand } from './settling-command.js';
import { type WriteReading, writtenKeys } from './written-keys.js';

/** What the user's command printed, without blank lines, or the keys of the writes that the proxy saw. If it failed, there are none. */
export interface KeyList {
  /** The scenario's key for the command, such as `lifecycle.effects`. */
  name: string;
  /** The components whose store it is. `accepted` has none. */
  ends: string[];
  lines: string[];
  failure?: string;
  /** The keys whose writes leave open whether they have one line more. */
  unsure: string[];
  /** Set if the lines come from writes. */
  written?: WrittenStore;
}

/** What the scenario's `accepted` and `effects` held at one moment. */
export interface KeyLists {
  /** In the order of `storesOf`. */
  stores: KeyList[];
  accepted: KeyList | undefined;
}

/** A run reads the lists before its first event, and again at its end. */
export interface KeyListReadings {
  before: KeyLists;
  /** If the system's own traffic goes on, also at the cutoff. Events that begin after that are not judged. */
  atCutoff: KeyLists | undefined;
  after: KeyLists;
}

type Parts = Pick<Testbed, 'scenario' | 'rules' | 'shell' | 'monitor' | 'system'>;

/** Returns a test of whether a line is about an event that reached one of these places. With no places, every line is. */
function reachedTest(
  places: StoreSpec['sourceScopes'][number],
  { rules, monitor }: Parts,
): (line: string) => boolean {
  if (!places) return () => true;
  const own = places.alternatives.flatMap((index) => rules.endsAt[places.entry]?.[index] ?? []);
  const hasReached = (key: string): boolean =>
    monitor.ledger.stepsOf(key).some((step) => step.type === 'delivery' && isAt(step, own));
  return (line) => [line, line.split('\t')[0] ?? ''].some((text) => keyIn(text, hasReached) !== undefined);
}

async function read(
  { name, sources, sourceScopes, components: ends }: StoreSpec,
  parts: Parts,
): Promise<KeyList> {
  const { scenario, shell, monitor, system } = parts;
  const list: KeyList = { name, ends, lines: [], unsure: [] };
  const reading: WriteReading = {
    ledger: monitor.ledger,
    keyExpression: scenario.lifecycle.key ?? null,
    ends,
    startMs: system.fleet.begunAtMs,
  };
  try {
    for (const [index, source] of sources.entries()) {
      const counts = reachedTest(sourceScopes[index], parts);
      if (typeof source === 'string') {
        const printed = (await shell.output(source, name)).split(/\r?\n/);
        list.lines = list.lines.concat(printed.filter((line) => line.trim() !== '' && counts(line)));
        continue;
      }
      const { lines, unsure, problem, column = source.column } = writtenKeys(source, reading);
      list.written = { ends, ...source, command: settlingCommand(source, column, scenario.system) };
      if (problem !== undefined) throw new InputError(problem);
      Object.assign(list, {
        lines: list.lines.concat(lines.filter(counts)),
        unsure: list.unsure.concat(unsure.filter(counts)),
      });
    }
    return list;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...list, lines: [], unsure: [], failure: `${name} could not be read: ${error.message}` };
  }
}

export async function readKeyLists(testbed: Parts): Promise<KeyLists> {
  const { lifecycle } = testbed.scenario;
  // `accepted` is read first. The other way round, an event that came in between would be accepted and not yet stored.
  const accepted =
    lifecycle.accepted === undefined
      ? undefined
      : await read(
          { name: 'lifecycle.accepted', sources: [lifecycle.accepted], sourceScopes: [], components: [] },
          testbed,
        );
  const stores = [];
  for (const store of storesOf(lifecycle).stores) stores.push(await read(store, testbed));
  return { stores, accepted };
}

export const listsIn = ({ stores, accepted }: KeyLists): KeyList[] => [
  ...stores,
  ...(accepted ? [accepted] : []),
];

/** The key that a line holds, if any. It is tried as it is and then trimmed, since psql pads its columns and a key may have spaces. */
export const keyIn = (text: string, isKey: (key: string) => boolean): string | undefined =>
  isKey(text) ? text : isKey(text.trim()) ? text.trim() : undefined;

/**
 * Picks the lines that are a key, or a key followed by a tab and the name of a part. A part's name is the user's data,
 * which must stay out of the recording, so each name is replaced by a number.
 */
export function storeLinesOf({ lines, unsure }: KeyList, isKey: (key: string) => boolean): StoreLines {
  const keys: string[] = [];
  const parts: number[] = [];
  const numbers = new Map([['', 0]]);
  for (const line of lines) {
    const whole = keyIn(line, isKey);
    const tab = whole === undefined ? line.indexOf('\t') : -1;
    const key = tab < 0 ? whole : keyIn(line.slice(0, tab), isKey);
    if (key === undefined) continue;
    const part = tab < 0 ? '' : line.slice(tab + 1).trim();
    if (!numbers.has(part)) numbers.set(part, numbers.size);
    keys.push(key);
    parts.push(numbers.get(part) ?? 0);
  }
  return {
    keys,
    parts: numbers.size > 1 ? parts : null,
    ...(unsure.length > 0 && { unsure: unsure.filter(isKey) }),
  };
}
