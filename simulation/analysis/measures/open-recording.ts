import type { FinalState, UnmatchedRoute } from '../../../ledger/context/final-state.js';
import { Judge } from '../../../ledger/judge/judge.js';
import { Ledger } from '../../../ledger/fold/ledger.js';
import { Store } from '../../../ledger/context/store.js';
import type { BrokerDisruption } from '../../../ledger/context/judging-context.js';
import type { ObservationBatch } from '../../../schemas/generated.js';
import type { Observation } from '../../../schemas/observation.js';
import type { Death, Manifest } from '../../recording/manifest.js';
import { readBatches } from '../../recording/recording.js';
import { UnmatchedRoutes } from './unmatched.js';

export type Recorded = Pick<Manifest, 'rules' | 'scene' | 'spoiled'> & {
  deaths: readonly Pick<Death, 'incarnations'>[];
};

export interface Viewing {
  /** Stands between each observation and the ledger. */
  view?: (row: Observation) => Observation;
  /** Gets each observation once. */
  onRows?: (rows: readonly Observation[], batch: ObservationBatch) => void;
  disruptions: readonly BrokerDisruption[];
}

function finalStateOf(
  { scene, deaths, spoiled }: Recorded,
  unmatched: readonly UnmatchedRoute[],
): FinalState {
  const stores = scene.stores.map((lines) => new Store(lines));
  return {
    ends: scene.ends.map(({ store, isShared, parts }) => {
      const byKey = new Map(Array.isArray(parts) ? parts : []);
      return {
        store: stores[store ?? -1],
        isShared,
        partsOf: (key) => (typeof parts === 'number' ? parts : byKey.get(key)),
      };
    }),
    accepted: scene.accepted ? new Set(scene.accepted) : undefined,
    lateAckers: scene.lateAckers,
    producers: scene.producers,
    exited: new Set(deaths.flatMap(({ incarnations }) => incarnations)),
    unmatched,
    hasInstrumentFailed: spoiled.length > 0,
  };
}

/** Folds a recording's observations, and returns their judge. */
export async function openRecording(
  folder: string,
  run: Recorded,
  { view, onRows, disruptions }: Viewing,
): Promise<Judge> {
  const { rules, scene } = run;
  const unmatched = new UnmatchedRoutes();
  const ledger = new Ledger({ view });
  for (const [id, baseline] of scene.baselines) ledger.incarnation(id).watchFrom(baseline);
  await readBatches(folder, ({ batch, arrivedAtMs }) => {
    const rows = ledger.add(batch, arrivedAtMs);
    for (const row of rows) unmatched.take(row);
    onRows?.(rows, batch);
  });
  return new Judge(ledger, rules, {
    answers: new Map(scene.answers),
    atMs: scene.atMs,
    knowsBindings: scene.knowsBindings,
    started: new Map(scene.started),
    queues: new Map(scene.queues),
    final: finalStateOf(run, unmatched.all),
    cutoffMs: scene.cutoffMs ?? undefined,
    settledMs: scene.settledMs ?? undefined,
    followedMs: scene.followedMs ?? undefined,
    disruptions: disruptions,
  });
}
