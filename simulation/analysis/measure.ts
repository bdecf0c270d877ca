import { createWriteStream } from 'node:fs';
import { devNull } from 'node:os';
import { pipeline } from 'node:stream/promises';
import { count, emptyTally } from '../../ledger/outcome.js';
import { unwritable } from '../../base/files/text-file.js';
import { codeOf } from '../../base/errors.js';
import { plainJson } from '../../base/text.js';
import { byText } from '../../base/sets.js';
import type { Observation } from '../../schemas/observation.js';
import type { Evidence } from './checks/check.js';
import type { Unsettled } from './verdict/expectation.js';
import type { LifecycleLine } from '../recording/lifecycles-file.js';
import type { Manifest } from '../recording/manifest.js';
import { absentConsumersOf } from './measures/absent-consumers.js';
import { ClusterMeter } from './measures/cluster.js';
import { Activity } from './measures/activity.js';
import { QualityMeter } from './measures/quality.js';
import { ChannelMeter } from './measures/channels.js';
import { PathMeter } from './measures/critical-path.js';
import { DependencyMeter } from './measures/dependencies.js';
import { EffectsMeter } from './measures/effects.js';
import { faultReports } from './measures/faults.js';
import { LatencyMeter } from './measures/latency.js';
import { LossTable } from './measures/loss-table.js';
import { openRecording, type OpenOptions } from './measures/open-recording.js';
import { OrderMeter } from './measures/order.js';
import { OutputsMeter } from './measures/outputs.js';
import type { Report } from '../recording/report.js';
import { SideQueues } from './measures/side-queues.js';
import { SourceMeter } from './measures/sources.js';

export interface MeasureOptions extends Pick<OpenOptions, 'newLedger'> {
  /** Where to write the outcome of each lifecycle, as one line of JSON each. */
  lifecyclesFile: string | undefined;
  /** Is called with each observation, once, and with the id of the process incarnation that made it. */
  onRow(row: Observation, incarnation: string): void;
}

export interface MeasuredRun extends Pick<Report, 'criticalPath' | 'channels' | 'dependencies' | 'quality'> {
  evidence: Evidence;
  unsettled: Unsettled;
  /** For each component that sent some of its events to a queue that nobody reads, that queue. */
  sideQueues: ReadonlyMap<string, string>;
  /** How many keys were seen in messages but belong to no lifecycle of this run. */
  unjudgedKeys: number;
}

function countOf(keys: Iterator<string>): number {
  let total = 0;
  while (!keys.next().done) total++;
  return total;
}

/** Reads a recording, judges every lifecycle, and has each meter in measures/ add up its part of the report. */
export async function measure(
  folder: string,
  manifest: Manifest,
  options: MeasureOptions,
): Promise<MeasuredRun> {
  const { scene: finalState, upsets: disruptions, runTimeMs } = manifest;
  const [activity, channels, sources] = [new Activity(), new ChannelMeter(), new SourceMeter()];
  const dependencies = new DependencyMeter();
  const judge = await openRecording(folder, manifest, {
    newLedger: options.newLedger,
    disruptions,
    onRows(rows, { incarnation }) {
      for (const row of rows) {
        activity.take(row);
        channels.take(row);
        dependencies.take(row, incarnation);
        sources.takeRow(row);
        options.onRow(row, incarnation);
      }
    },
  });
  const { context } = judge;

  const lifecycles = emptyTally();
  const [lost, unknown] = [new LossTable(), new LossTable()];
  const [endToEnd, paths, quality] = [new LatencyMeter(), new PathMeter(), new QualityMeter()];
  const stores = context.system.final?.ends.flatMap(({ store }) => store ?? []) ?? [];
  const effects = stores.length > 0 ? new EffectsMeter(stores) : undefined;
  const order =
    manifest.order && new OrderMeter(context, manifest.order === 'effects' ? finalState.stores : undefined);
  const outputs = manifest.comparison && new OutputsMeter(manifest.comparison);
  const cluster = finalState.cluster?.isPrivate ? new ClusterMeter(finalState.cluster) : undefined;
  const absentConsumers = absentConsumersOf(manifest, context);
  const sideQueues = new SideQueues();
  let [mayBeDuplicated, unsent] = [0, 0];
  function* judgeAll(): Generator<string> {
    for (const [key, judgement] of judge.judgements()) {
      const { outcome } = judgement;
      count(lifecycles, outcome);
      if ('loss' in outcome) (outcome.class === 'unknown' ? unknown : lost).add(key, outcome.loss);
      if (outcome.class === 'succeeded' && outcome.elapsedMs !== undefined)
        endToEnd.addUs(outcome.elapsedMs * 1000);
      if (outcome.class === 'succeeded' && outcome.mayBeDuplicated) mayBeDuplicated++;
      if (judgement.trail.steps.length === 0) unsent++;
      sources.take(key, judgement, context);
      sideQueues.take(judgement, judge.norms);
      paths.take(judgement);
      quality.take(judgement);
      effects?.take(key, judgement);
      order?.take(key, judgement);
      outputs?.take(key, judgement);
      cluster?.take(judgement);
      const line: LifecycleLine = { key, ...outcome, ...(judgement.doubled === 'yes' && { doubled: true }) };
      yield `${plainJson(JSON.stringify(line))}\n`;
    }
  }
  const path = options.lifecyclesFile ?? devNull;
  await pipeline(judgeAll, createWriteStream(path)).catch((error: unknown) =>
    Promise.reject(codeOf(error) === undefined ? error : unwritable(path, error)),
  );

  const alongTheFlow = (a: string, b: string): number =>
    context.depthOf(a) - context.depthOf(b) || byText(a, b);
  const components = activity.components(alongTheFlow, runTimeMs);
  const measured = {
    lifecycles,
    untracked: Object.values(components).reduce((sum, component) => sum + component.untracked, 0),
    losses: lost.rows,
    faults: faultReports(manifest, activity.hits, context),
    latency: endToEnd.latency,
    components,
    runTimeMs: Math.round(runTimeMs),
    effects: effects?.report ?? null,
    order: order?.report ?? null,
    ...(outputs && { outputs: outputs.report(lifecycles.emitted) }),
    ...(cluster && { cluster: cluster.report(manifest.startMs, absentConsumers) }),
    situations: manifest.situations,
  };
  const evidence = {
    manifest,
    measured,
    unknowns: unknown.rows,
    activity,
    sources,
    absentConsumers,
    judge,
    context,
  };
  const unjudgedKeys =
    finalState.cutoffMs === null
      ? countOf(context.ledger.keys()) + unsent - lifecycles.emitted - lifecycles.refused
      : 0;
  return {
    evidence,
    unsettled: { duplicated: mayBeDuplicated, doubled: effects?.mayBeDoubled ?? 0 },
    sideQueues: sideQueues.byComponent,
    unjudgedKeys,
    criticalPath: paths.report,
    channels: channels.reportOver(measured.runTimeMs),
    dependencies: dependencies.report,
    quality: quality.report(lifecycles, runTimeMs, alongTheFlow),
  };
}
