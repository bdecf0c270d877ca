import type { StoreLines } from '../../../ledger/context/store.js';
import { InputError } from '../../../base/errors.js';
import { type LifecycleSpec, storesOf } from '../../scenario/lifecycle-section.js';
import type { Shell } from '../../testbed/processes/shell.js';

/** What the user's command printed, without blank lines. If it failed, there are none. */
export interface KeyList {
  /** The scenario's key for the command, such as `lifecycle.effects`. */
  name: string;
  lines: string[];
  failure?: string;
}

/** What the scenario's `accepted` and `effects` commands printed at one moment. */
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

async function read(name: string, commands: readonly string[], shell: Shell): Promise<KeyList> {
  let lines: string[] = [];
  try {
    for (const command of commands) lines = lines.concat((await shell.output(command, name)).split(/\r?\n/));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { name, lines: [], failure: `${name} could not be read: ${error.message}` };
  }
  return { name, lines: lines.filter((line) => line.trim() !== '') };
}

export async function readKeyLists(lifecycle: LifecycleSpec, shell: Shell): Promise<KeyLists> {
  // `accepted` is read first. The other way round, an event that came in between would be accepted and not yet stored.
  const { accepted: command } = lifecycle;
  const accepted = command === undefined ? undefined : await read('lifecycle.accepted', [command], shell);
  const stores = [];
  for (const { name, commands } of storesOf(lifecycle).stores) stores.push(await read(name, commands, shell));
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
export function storeLinesOf({ lines }: KeyList, isKey: (key: string) => boolean): StoreLines {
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
  return { keys, parts: numbers.size > 1 ? parts : null };
}
