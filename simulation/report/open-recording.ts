import { Judge } from '../../ledger/judge.js';
import { Ledger } from '../../ledger/ledger.js';
import type { Upset } from '../../ledger/survey.js';
import type { ObservationBatch } from '../../schemas/generated.js';
import type { Observation } from '../../schemas/observation.js';
import type { Manifest } from '../run/manifest.js';
import { readBatches } from '../run/recording.js';

export interface Viewing {
  /** Stands between each observation and the ledger. */
  view?: (row: Observation) => Observation;
  /** Gets each observation once. */
  onRows?: (rows: readonly Observation[], batch: ObservationBatch) => void;
  upsets: readonly Upset[];
}

/** Folds a recording's observations, and returns their judge. */
export async function openRecording(
  folder: string,
  { rules, scene }: Pick<Manifest, 'rules' | 'scene'>,
  { view, onRows, upsets }: Viewing,
): Promise<Judge> {
  const ledger = new Ledger({ view });
  for (const [id, baseline] of scene.baselines) ledger.incarnation(id).watchFrom(baseline);
  await readBatches(folder, ({ batch, arrivedAtMs }) => {
    const rows = ledger.add(batch, arrivedAtMs);
    onRows?.(rows, batch);
  });
  return new Judge(ledger, rules, {
    answers: new Map(scene.answers),
    knowsBindings: scene.knowsBindings,
    started: new Map(scene.started),
    queues: new Map(scene.queues),
    stored: scene.stored ? new Set(scene.stored) : undefined,
    cutoffMs: scene.cutoffMs ?? undefined,
    settledMs: scene.settledMs ?? undefined,
    followedMs: scene.followedMs ?? undefined,
    upsets,
  });
}
