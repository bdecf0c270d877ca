import { nowMs, until } from '../../base/clock.js';
import { plain } from '../../base/text.js';
import { jsonOf } from '../../schemas/model/values.js';
import type { Progress } from '../render/progress.js';
import { answersWith2xx } from '../testbed/fleet/readiness.js';
import { Emitter } from '../workload/emitter.js';
import { BrokerEntryPoint, type EntryPoint, HttpEntryPoint } from '../workload/entry-points.js';
import type { WorkloadEvent } from '../workload/events.js';
import { applicationState } from './stores/application-state.js';
import { takeScene } from './final-state.js';
import { Drain } from './drain.js';
import { Guards } from './guards.js';
import { Injector } from './injection/injector.js';
import { readKeyLists } from './stores/key-lists.js';
import type { Manifest } from '../recording/manifest.js';
import type { RunObserver } from './run-observer.js';
import { preflight } from './preflight.js';
import { Sampler } from './sampler.js';
import { sampleWriter } from '../recording/samples-file.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Watch } from './watch.js';

const jobTimeoutMs = 3_600_000;
const toolTimeoutMs = 10_000;

/** One run on a testbed that is ready: inject, heal, drain, and take the scene. */
export async function experiment(
  testbed: Testbed,
  watch: Watch,
  progress: Progress,
  onError: (error: unknown) => void,
  observer: RunObserver | undefined,
): Promise<Manifest> {
  const { scenario, events, rules, fleet, monitor, isAttached } = testbed;
  Object.assign(watch.scope, testbed.visit?.scope);
  const before = await preflight(testbed, events);
  const { version } = (await testbed.inspector.open()).connection.serverProperties;
  const emitter = await emitterOn(testbed);
  const sampler = new Sampler(testbed, watch);
  const guards = new Guards(testbed, sampler);
  const aborted = guards.abort.signal;
  const keys =
    scenario.workload && fleet.jobs.length === 0 && !isAttached ? [...testbed.workloadKeys] : undefined;
  const injector = new Injector(testbed, sampler, keys, onError);

  let phase = 'Running';
  sampler.listeners.add(() => {
    const sent = scenario.workload ? `sent ${emitter.sent} of ${events.length}, ` : '';
    const down = fleet.services.filter(({ state }) => state !== 'ready').map(({ instance }) => instance);
    progress.show(
      `${phase}: ${sent}${watch.done.size} succeeded, ${watch.open} open${down.length > 0 ? `; down: ${down.join(', ')}` : ''}`,
    );
  });
  aborted.addEventListener('abort', () => {
    progress.say(String(aborted.reason));
    emitter.callOff();
    injector.heal().catch(onError);
  });

  try {
    await guards.checkBefore();
    await sampler.fresh();
    await injector.prepare();
    progress.say(scenario.workload ? `Sending ${events.length} events` : "Watching the system's own traffic");
    if (fleet.jobs.length > 0 && scenario.duration === undefined)
      progress.say('The run goes on until every job has exited. If one may wait for ever, give a duration');
    const startMs = nowMs();
    sampler.listeners.add(sampleWriter(testbed.runFolder, onError));
    guards.begin(startMs);
    observer?.began({ mode: 'run', testbed, watch, sampler, injector });
    sampler.take();
    fleet.begin();
    injector.begin();
    const problems = await runTraffic(testbed, emitter, events, aborted);
    injector.trafficIsOver();
    const heal = async (): Promise<void> => {
      guards.disarm();
      await injector.heal();
      await testbed.flush();
    };
    // Where traffic goes on, a fault that went on too would harm events that nobody judges.
    let atCutoff;
    if (scenario.duration !== undefined || isAttached || aborted.aborted) {
      guards.disarm();
      await injector.heal();
      atCutoff = await readKeyLists(scenario.lifecycle, testbed.shell);
      watch.scope.cutoffMs = nowMs();
      await testbed.flush();
    }
    const trafficEndMs = nowMs();

    // Otherwise faults stay on while the backlog passes them, or a count would come up short.
    phase = 'Draining';
    const drain = new Drain(testbed, watch, trafficEndMs, injector);
    await drain.backlogPassed(aborted);
    await heal();
    phase = 'Watching';
    const isRestless = !(await drain.atRest());
    const health = await guards.checkAfter();
    sampler.stop();
    const { lists: after, ...scene } = await takeScene(testbed);
    const { problems: unread, ...state } = applicationState(testbed, { before, atCutoff, after });

    if (aborted.aborted) problems.push(String(aborted.reason));
    problems.push(
      ...guards.idle.map(
        (expression) => `There was never any data for abortIf ${plain(expression)}, so it guarded nothing.`,
      ),
    );
    problems.push(...unread);
    if (await hasLostTool(testbed))
      problems.push(
        'The Tool stopped or hung during the run, so its checks were not made. See eventsim-tool.log.',
      );
    const spoiled = testbed.hasLostProxy ? ['The proxy stopped during the run. See eventsim-proxy.log.'] : [];
    const { book = testbed.situations, problems: missed = [] } = (await testbed.stopDetector?.()) ?? {};
    problems.push(...missed);
    return {
      format: 2,
      name: scenario.name,
      seed: scenario.seed,
      broker: { version },
      rules,
      order: scenario.lifecycle.order?.in ?? null,
      expect: scenario.expect,
      constraints: testbed.constraints,
      declaredConstraints: testbed.gauges.declared,
      elementViolations: (isAttached ? [] : monitor.violations).map(
        ({ violation: { expression, element, since, observed }, toMs }) => ({
          expression,
          fromMs: since,
          toMs,
          observed: { id: element, ...(JSON.parse(jsonOf(observed)) as object) },
        }),
      ),
      situations: book.counts,
      detected: book.records,
      health,
      faults: injector.records,
      deaths: fleet.deaths,
      obstacles: fleet.obstacles,
      upsets: testbed.disruptions,
      scene: { ...scene, ...state, cutoffMs: watch.scope.cutoffMs ?? null },
      startMs,
      runTimeMs: Math.max(trafficEndMs, watch.activeAtMs) - startMs,
      problems,
      spoiled,
      isRestless,
    };
  } finally {
    sampler.stop();
    await injector.heal();
  }
}

/** It may still be connecting again, after a restart of the broker. */
async function hasLostTool({ toolUrl, signal }: Testbed): Promise<boolean> {
  if (toolUrl === undefined) return false;
  return !(await until(() => answersWith2xx(`${toolUrl}/healthz`), {
    timeoutMs: toolTimeoutMs,
    everyMs: 200,
    signal,
  }));
}

export async function emitterOn(testbed: Testbed): Promise<Emitter> {
  const { scenario, monitor, signal } = testbed;
  const emitterAt = (entry: EntryPoint): Emitter =>
    new Emitter(
      entry,
      monitor.identity,
      monitor.batcher,
      monitor.ledger.topology.conditions,
      scenario.workload?.retry,
    );
  if (scenario.workload?.to.http !== undefined) return emitterAt(new HttpEntryPoint(signal));
  const entry = async (): Promise<EntryPoint> =>
    new BrokerEntryPoint(await (await testbed.connect('eventsim workload')).createConfirmChannel());
  const emitter = emitterAt(await entry());
  testbed.brokerUsers.add({
    suspend: () => emitter.suspend(signal),
    resume: async () => emitter.resume(await entry()),
  });
  return emitter;
}

/** Resolves, with what went wrong, when the workload is out and the jobs are done, or the duration is up. */
async function runTraffic(
  testbed: Testbed,
  emitter: Emitter,
  events: readonly WorkloadEvent[],
  aborted: AbortSignal,
): Promise<string[]> {
  const { scenario, fleet, monitor, signal } = testbed;
  const { workload, duration } = scenario;
  const areJobsOver = (): boolean => {
    for (const job of fleet.jobs) {
      const [first] = job.deaths;
      const hasSent = job.components.some((name) => monitor.ledger.flow.senders.has(name));
      // Its journal has to come round through the broker before we can say that it sent nothing.
      const isHeard = first?.incarnations.every((id) => monitor.ledger.incarnation(id).ending);
      if (first && first.fault === null && isHeard && !hasSent) throw job.failedStart(first.how);
    }
    return fleet.jobs.every(({ state }) => state === 'over');
  };
  const [shortfall, jobsEnded] = await Promise.all([
    workload && emitter.emit(events, workload.rate, signal),
    until(() => areJobsOver() || aborted.aborted, { timeoutMs: duration ?? jobTimeoutMs, signal }),
    until(() => aborted.aborted, { timeoutMs: duration ?? 0, signal }),
  ]);
  // A flush can take seconds, for which the faults of a running system must not stay on.
  if (!testbed.isAttached) await testbed.flush();
  areJobsOver();

  const problems = shortfall ? [shortfall] : [];
  if (!jobsEnded && duration === undefined) problems.push('A job was still running after an hour.');
  for (const { instance, state, deaths } of fleet.jobs) {
    const last = deaths.at(-1);
    if (state === 'over' && last?.fault === null && last.recoveryMs === null) {
      problems.push(`The job ${plain(instance)} ${last.how}, so it may not have sent all that it should.`);
    }
  }
  return problems;
}
