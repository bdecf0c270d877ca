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

/** One look at the application's own data. */
export interface KeyLists {
  /** In the order of `storesOf`. */
  stores: KeyList[];
  accepted: KeyList | undefined;
}

/** The looks that a run takes at the application's own data. */
export interface Looks {
  before: KeyLists;
  /** Where the system's own traffic goes on: when the last event that is judged had begun. */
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
  // The source comes first: an event that it takes on later must not be looked for in an earlier store.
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

/** Database shells pad their columns, and a key may have spaces of its own. */
export const keyIn = (text: string, isKey: (key: string) => boolean): string | undefined =>
  isKey(text) ? text : isKey(text.trim()) ? text.trim() : undefined;

/** The lines that are a key, or a key, a tab and the name of a part. Such a name is the user's data, so only a number is kept for it. */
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
