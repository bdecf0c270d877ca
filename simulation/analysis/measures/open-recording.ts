import { ScratchFile } from '../../../base/files/scratch-file.js';
import type { FinalState, UnmatchedRoute } from '../../../ledger/context/final-state.js';
import { Judge } from '../../../ledger/judge/judge.js';
import type { Ledger, LedgerOptions } from '../../../ledger/fold/ledger.js';
import { PartitionedLedger } from '../../../ledger/fold/partitioned-ledger.js';
import { Store } from '../../../ledger/context/store.js';
import type { BrokerDisruption } from '../../../ledger/context/judging-context.js';
import type { ObservationBatch } from '../../../schemas/generated.js';
import type { Observation } from '../../../schemas/observation.js';
import type { Death, Manifest } from '../../recording/manifest.js';
import { readBatches } from '../../recording/recording.js';
import { UnmatchedRoutes } from './unmatched.js';

export type RecordedRun = Pick<Manifest, 'rules' | 'scene' | 'spoiled'> & {
  deaths: readonly Pick<Death, 'incarnations'>[];
};

/** Makes the empty ledger into which a recording is read. */
export type NewLedger = (options: Pick<LedgerOptions, 'view'>) => Ledger;

const inPartitions: NewLedger = (options) => new PartitionedLedger(new ScratchFile(), options);

export interface OpenOptions {
  /** By default, the ledger keeps most of its steps in a scratch file. */
  newLedger?: NewLedger | undefined;
  /** Changes each observation before the ledger sees it. */
  view?: (row: Observation) => Observation;
  /** Is called with the new observations of each batch. One that was recorded twice is passed only once. */
  onRows?: (rows: readonly Observation[], batch: ObservationBatch) => void;
  /**
   * What the run did to the broker, such as a purge or a restart. The judge blames these for the messages that they
   * removed.
   */
  disruptions: readonly BrokerDisruption[];
}

function finalStateOf(
  { scene: recorded, deaths, spoiled }: RecordedRun,
  unmatched: readonly UnmatchedRoute[],
): FinalState {
  const stores = recorded.stores.map((lines) => new Store(lines));
  return {
    ends: recorded.ends.map(({ store, isShared, parts }) => {
      const byKey = new Map(Array.isArray(parts) ? parts : []);
      return {
        store: stores[store ?? -1],
        isShared,
        partsOf: (key) => (typeof parts === 'number' ? parts : byKey.get(key)),
      };
    }),
    accepted: recorded.accepted ? new Set(recorded.accepted) : undefined,
    unsureAccepted: new Set(recorded.unsureAccepted),
    writtenTargets: recorded.writtenStores ?? [],
    unobserved: recorded.unobserved ?? [],
    lateAckers: recorded.lateAckers,
    producers: recorded.producers,
    exited: new Set(deaths.flatMap(({ incarnations }) => incarnations)),
    isOneAtATime: recorded.isOneAtATime ?? false,
    unmatched,
    hasInstrumentFailed: spoiled.length > 0,
  };
}

/**
 * Reads a recording's observations into a ledger, and returns the judge of that ledger. This takes a pass over the file
 * and another over every lifecycle, so share the judge where you can.
 */
export async function openRecording(
  folder: string,
  run: RecordedRun,
  { newLedger = inPartitions, view, onRows, disruptions }: OpenOptions,
): Promise<Judge> {
  const { rules, scene: recorded } = run;
  const unmatched = new UnmatchedRoutes();
  const ledger = newLedger({ view });
  for (const [id, baseline] of recorded.baselines) ledger.incarnation(id).watchFrom(baseline);
  await readBatches(folder, ({ batch, arrivedAtMs }) => {
    const rows = ledger.add(batch, arrivedAtMs);
    for (const row of rows) unmatched.take(row);
    onRows?.(rows, batch);
  });
  return new Judge(ledger, rules, {
    answers: new Map(recorded.answers),
    // A process may go on after its last answer, and the recording ends without waiting for those batches.
    owed: new Map(recorded.answers.map(([id, { after }]) => [id, after])),
    atMs: recorded.atMs,
    knowsBindings: recorded.knowsBindings,
    started: new Map(recorded.started),
    queues: new Map(recorded.queues),
    final: finalStateOf(run, unmatched.all),
    cutoffMs: recorded.cutoffMs ?? undefined,
    settledMs: recorded.settledMs ?? undefined,
    followedMs: recorded.followedMs ?? undefined,
    disruptions,
    nodeFailures: recorded.cluster?.failures,
  });
}
