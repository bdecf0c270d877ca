import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Outcome } from '../../ledger/outcome.js';

/** One line of lifecycles.jsonl. `doubled` says that a store has the event's effect more than once. */
export type LifecycleLine = Outcome & { key: string; doubled?: true };

export const lifecyclesPathIn = (folder: string): string => join(folder, 'lifecycles.jsonl');

export async function readLifecycles(folder: string, take: (line: LifecycleLine) => void): Promise<void> {
  for await (const line of createInterface(createReadStream(lifecyclesPathIn(folder))))
    take(JSON.parse(line) as LifecycleLine);
}
