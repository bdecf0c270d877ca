import { nowMs } from '../../base/clock.js';
import { plain } from '../../base/text.js';
import { readOutputLogs } from '../../reporting/output-log.js';
import { cyclesInWords } from '../analysis/diagnosis/in-topology.js';
import type { Manifest, RecordedCluster } from '../recording/manifest.js';
import { sampleWriter } from '../recording/samples-file.js';
import type { Progress } from '../render/progress.js';
import type { Emitter } from '../workload/emitter.js';
import { consumersOnCluster, recordedCluster } from './cluster-state.js';
import { Drain } from './drain.js';
import { FinalHealing } from './final-healing.js';
import { readFinalState } from './final-state.js';
import { Guards } from './guards.js';
import { Injector } from './injection/injector.js';
import { oneAtATime, trackKeylessDeliveries } from './one-at-a-time.js';
import type { RawOutputs } from './outputs/outputs.js';
import { preflight } from './preflight.js';
import type { RunContext } from './run-observer.js';
import { Sampler } from './sampler.js';
import { applicationState } from './stores/application-state.js';
import { type KeyLists, readKeyLists } from './stores/key-lists.js';
import { openEmitter, runTraffic } from './traffic.js';

export interface TrafficParts extends Pick<RunContext, 'testbed' | 'watch'> {
  emitter: Emitter;
  injector: Injector;
  /** The signal of the scenario's `abortIf`. */
  aborted: AbortSignal;
}

/** Sends a run's events. Resolves with a sentence for each reason why the traffic fell short. */
export type Traffic = (parts: TrafficParts) => Promise<string[]>;

const wholeWorkload: Traffic = ({ testbed, emitter, aborted }) => runTraffic(testbed, emitter, aborted);

/** Sends the workload's last event first. */
export const backwards: Traffic = ({ testbed, emitter, aborted }) =>
  runTraffic({ ...testbed, workload: { events: testbed.workload.events.toReversed() } }, emitter, aborted);

interface ExperimentResult {
  manifest: Manifest;
  outputs: RawOutputs;
}

/** What the steps of an experiment have found by the time that its manifest is written. */
interface Findings extends Pick<Manifest, 'startMs' | 'isRestless' | 'health' | 'problems'> {
  trafficEndMs: number;
  /** The application's own data when the traffic was cut off, if it was. */
  atCutoff: KeyLists | undefined;
  healing: FinalHealing;
}

/**
 * One run, on a testbed that has started. It checks that the run can give a true answer, sends the traffic with the
 * faults on, heals them in turn as the system works off its backlog and comes to rest, and reads the
 * final state. The result is the manifest, which the judge later reads together with the recorded observations.
 */
export class Experiment {
  readonly #context: RunContext;
  readonly #progress: Progress;
  readonly #emitter: Emitter;
  readonly #sampler: Sampler;
  readonly #guards: Guards;
  readonly #injector: Injector;
  readonly #strayTraffic: (() => string[]) | undefined;
  #consumersAtStart: RecordedCluster['consumersAtStart'] = [];
  #phase: 'Running' | 'Draining' | 'Watching' = 'Running';

  /** `folder` is that of the recording, which gets the samples. */
  static async run(
    context: RunContext,
    progress: Progress & { warn(line: string): void },
    folder: string,
    traffic = wholeWorkload,
  ): Promise<ExperimentResult> {
    const { testbed } = context;
    const before = await preflight(testbed);
    for (const cycle of cyclesInWords(testbed.monitor.ledger.topology)) progress.warn(cycle);
    const { version } = (await testbed.broker.inspector.open()).connection.serverProperties;
    const experiment = new Experiment(context, progress, await openEmitter(testbed));
    try {
      const startMs = await experiment.#begin(folder);
      return await experiment.#result(await experiment.#runToRest(startMs, traffic), before, version);
    } finally {
      experiment.#sampler.stop();
      await experiment.#injector.heal();
    }
  }

  private constructor(context: RunContext, progress: Progress, emitter: Emitter) {
    const { scenario, testbed, watch, onError } = context;
    const { system, workload } = testbed;
    const areKeysKnown = scenario.workload && system.fleet.jobs.length === 0 && !system.isAttached;
    this.#context = context;
    this.#progress = progress;
    this.#emitter = emitter;
    this.#sampler = new Sampler(testbed, watch);
    this.#guards = new Guards(testbed, this.#sampler);
    this.#injector = new Injector({
      testbed,
      faults: scenario.faults,
      keys: areKeysKnown ? workload.allLastingNames : undefined,
      sampler: this.#sampler,
      onError,
    });
    emitter.heldUntilMs = () => Math.max(this.#injector.changedAtMs, this.#injector.holdsUntilMs(0));
    // A node's failure lasts longer than most workloads. Only events that come after it can show that all has recovered.
    if (testbed.broker.nodes) emitter.beforeLastTenth = () => this.#injector.awaitNodeFaults();
    if (scenario.workload?.oneAtATime) {
      emitter.awaitTurn = oneAtATime(testbed, watch, this.#injector);
      this.#strayTraffic = trackKeylessDeliveries(testbed);
    }
    this.#sampler.on('sample', () => this.#showProgress());
    this.#guards.aborted.addEventListener('abort', () => {
      progress.say(String(this.#guards.aborted.reason));
      emitter.cancel();
      this.#injector.heal().catch(onError);
    });
  }

  /** Checks the system's health, and starts the faults and the jobs. Returns the time from which `at` counts. */
  async #begin(folder: string): Promise<number> {
    const { scenario, testbed, watch, observer, onError } = this.#context;
    const { fleet } = testbed.system;
    const [sampler, injector] = [this.#sampler, this.#injector];
    await this.#guards.checkBefore();
    await sampler.takeFresh();
    this.#consumersAtStart = await consumersOnCluster(testbed);
    await injector.prepare();
    this.#progress.say(
      scenario.workload
        ? `Sending ${testbed.workload.events.length} events`
        : "Watching the system's own traffic",
    );
    if (fleet.jobs.length > 0 && scenario.duration === undefined)
      this.#progress.say(
        'The run goes on until every job has exited. If one may wait for ever, give a duration',
      );
    const startMs = nowMs();
    sampler.on('sample', sampleWriter(folder, onError));
    this.#guards.begin(startMs);
    observer?.began({ mode: 'run', scenario, testbed, watch, sampler, injector });
    sampler.take();
    fleet.begin();
    injector.begin();
    return startMs;
  }

  async #runToRest(startMs: number, traffic: Traffic): Promise<Findings> {
    const { scenario, testbed, watch } = this.#context;
    const { system } = testbed;
    const [guards, injector] = [this.#guards, this.#injector];
    const { aborted } = guards;
    const healing = new FinalHealing({ guards, injector, watch });
    const problems = await traffic({ testbed, watch, emitter: this.#emitter, injector, aborted });
    injector.trafficIsOver();

    // If the system's own traffic goes on, we judge only the events that began before a cutoff. The faults must end
    // first, or they would harm later events that nobody judges.
    let atCutoff;
    if (scenario.duration !== undefined || system.isAttached || aborted.aborted) {
      await healing.healAtCutoff();
      atCutoff = await readKeyLists(testbed);
      watch.scope.cutoffMs = nowMs();
      await system.flush();
    }
    const trafficEndMs = nowMs();

    this.#phase = 'Draining';
    const drain = new Drain(testbed, watch, trafficEndMs, injector);
    await healing.releaseMessages(drain);
    await system.flush();

    this.#phase = 'Watching';
    const isRestless = !(await healing.finish(drain));
    const health = await guards.checkAfter();
    this.#sampler.stop();
    return { startMs, trafficEndMs, atCutoff, healing, isRestless, health, problems };
  }

  async #result(findings: Findings, before: KeyLists, brokerVersion: string): Promise<ExperimentResult> {
    const { scenario, testbed, watch } = this.#context;
    const { system, monitor } = testbed;
    const { startMs, trafficEndMs, atCutoff, isRestless, health } = findings;
    const { aborted, unanswered } = this.#guards;
    const notWhole = await testbed.broker.whyNotWhole();
    const { lists: after, ...brokerState } = await readFinalState(testbed);
    const runTimeMs = Math.max(trafficEndMs, watch.activeAtMs) - startMs;
    findings.healing.markEarlyHealings();
    const { problems: unreadStores, ...storeState } = applicationState(testbed, { before, atCutoff, after });
    const failures = await system.instrumentFailures();
    const { situations = monitor.situations, problems: missedSituations = [] } =
      (await testbed.detector?.finish()) ?? {};
    const manifest: Manifest = {
      format: 2,
      name: scenario.name,
      seed: scenario.seed,
      broker: { version: brokerVersion },
      rules: testbed.rules,
      order: scenario.lifecycle.order?.in ?? null,
      expect: scenario.expect,
      constraints: testbed.constraints,
      declaredConstraints: monitor.gauges.declared,
      // An attached system's Tool also reports violations that began before the run, or have nothing to do with it.
      elementViolations: system.isAttached ? [] : monitor.violations.records,
      situations: situations.counts,
      detected: situations.records,
      health,
      faults: this.#injector.records,
      deaths: system.fleet.deaths,
      obstacles: system.fleet.obstacles,
      shovels: testbed.shovels.records,
      upsets: [...testbed.broker.disruptions],
      scene: {
        ...brokerState,
        ...storeState,
        cutoffMs: watch.scope.cutoffMs ?? null,
        cluster: recordedCluster(testbed, this.#consumersAtStart),
      },
      resent: this.#emitter.resent,
      startMs,
      runTimeMs,
      problems: [
        ...findings.problems,
        ...(aborted.aborted ? [String(aborted.reason)] : []),
        ...unanswered.map(
          (expression) => `There was never any data for abortIf ${plain(expression)}, so it guarded nothing.`,
        ),
        ...unreadStores,
        ...failures.problems,
        ...missedSituations,
      ],
      spoiled: [
        ...(notWhole ? [`The cluster was not whole at the end: ${plain(notWhole)}.`] : []),
        ...failures.spoiled,
        ...(this.#strayTraffic?.() ?? []),
      ],
      isRestless,
    };
    return { manifest, outputs: { logged: readOutputLogs(testbed.folder.outputs), stores: after.stores } };
  }

  #showProgress(): void {
    const { scenario, testbed, watch } = this.#context;
    const sent = scenario.workload ? `sent ${this.#emitter.sent} of ${testbed.workload.events.length}, ` : '';
    const down = testbed.system.fleet.services.flatMap(({ state, instance }) =>
      state === 'ready' ? [] : instance,
    );
    this.#progress.show(
      `${this.#phase}: ${sent}${watch.done.size} succeeded, ${watch.open} open${down.length > 0 ? `; down: ${down.join(', ')}` : ''}`,
    );
  }
}
