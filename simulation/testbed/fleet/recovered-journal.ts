import { rmSync } from 'node:fs';
import { type Identity, maxBatchWeight } from '../../../reporting/batcher.js';
import { until } from '../../../base/clock.js';
import { type Journal, readJournal } from '../../../reporting/journal.js';
import { packBatch } from '../../../schemas/batch.js';
import type { Ending, ObservationBatch } from '../../../schemas/generated.js';
import { faultKind, type Observation } from '../../../schemas/observation.js';
import { controlQueue } from '../../../schemas/routing.js';
import type { Inspector } from '../../../rabbitmq/client/inspector.js';

function signal(pid: number, name: 'SIGKILL' | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

export const isRunning = (pid: number): boolean => signal(pid, 0);

export const killProcess = (pid: number): boolean => signal(pid, 'SIGKILL');

/** A probe's control queue exists only while it is connected. If the queue stays, the process has survived its kill. */
export function hasDisconnected(
  { incarnation }: Journal,
  inspector: Inspector,
  timeoutMs = 3000,
): Promise<boolean> {
  const isGone = (): Promise<boolean> =>
    inspector.hasQueue(controlQueue(incarnation)).then(
      (has) => !has,
      () => false,
    );
  return until(isGone, { timeoutMs, everyMs: 20 });
}

export interface RecoveredJournal {
  /** The last of them says how the process ended. */
  batches: ObservationBatch[];
  /** The kill that the process carried out on itself, at the step that it was aimed at. */
  aimedKill: string | undefined;
}

/** Reads a dead process's journal into batches that can be published, and deletes the journal. */
export function recoverJournal(
  journal: Journal,
  identity: Omit<Identity, 'components'>,
  ending: Ending,
): RecoveredJournal {
  const groups: { first: number; rows: Observation[]; weight: number }[] = [];
  const components = new Set<string>();
  let aimedKill;
  for (const [number, row] of readJournal(journal)) {
    let group = groups.at(-1);
    if (!group || group.weight >= maxBatchWeight || group.first + group.rows.length !== number) {
      groups.push((group = { first: number, rows: [], weight: 0 }));
    }
    if (!row) continue;
    group.rows.push(row);
    group.weight += 1 + row.keys.length;
    components.add(row.component);
    if (faultKind(row.fault) === 'kill') aimedKill = row.fault;
  }
  for (const path of journal.paths) rmSync(path, { force: true });
  const header = { ...identity, components: [...components], sentAtMs: null };
  const how = aimedKill ? 'killed' : ending;
  const batches = groups.map(({ first, rows }, index) =>
    packBatch({ ...header, first, ending: index === groups.length - 1 ? how : null }, rows),
  );
  return { batches, aimedKill };
}
