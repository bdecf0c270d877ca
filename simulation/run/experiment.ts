import { nowMs, sleep, until } from '../../runtime/clock.js';
import { plain, quoted } from '../../runtime/text.js';
import type { Progress } from '../report/progress.js';
import { Emitter } from '../workload/emitter.js';
import { BrokerEntry, type Entry, HttpEntry } from '../workload/entries.js';
import type { WorkloadEvent } from '../workload/events.js';
import { takeScene } from './closing.js';
import { drain } from './drain.js';
import { Injector } from './injector.js';
import type { Manifest } from './manifest.js';
import { preflight } from './preflight.js';
import type { Testbed } from './testbed.js';
import type { Watch } from './watch.js';

const jobTimeoutMs = 3_600_000;
const refreshEveryMs = 250;

/** One run on a testbed that is ready: inject, heal, drain, and take the scene. */
export async function experiment(
  testbed: Testbed,
  events: readonly WorkloadEvent[],
  watch: Watch,
  progress: Progress,
  onError: (error: unknown) => void,
): Promise<Manifest> {
  const { scenario, rules, fleet, monitor, folder } = testbed;
  const storedBefore = await preflight(testbed, events);
  const keys =
    scenario.workload && fleet.jobs.length === 0 ? events.flatMap((event) => event.keys) : undefined;
  const barrier = (): Promise<unknown> => testbed.flush();
  const injector = new Injector({
    scenario,
    keys,
    workers: fleet.workers,
    monitor,
    folder,
    barrier,
    onError,
  });
  const emitter = new Emitter(await entryOf(testbed), monitor.identity, monitor.batcher);

  let phase = 'Running';
  const ticker = setInterval(() => {
    watch.refresh(nowMs());
    const sent = scenario.workload ? `sent ${emitter.sent} of ${events.length}, ` : '';
    const down = fleet.services.filter(({ state }) => state !== 'ready').map(({ instance }) => instance);
    progress.show(
      `${phase}: ${sent}${watch.done.size} succeeded, ${watch.open} open${down.length > 0 ? `; down: ${down.join(', ')}` : ''}`,
    );
  }, refreshEveryMs);

  try {
    await injector.prepare();
    progress.say(scenario.workload ? `Sending ${events.length} events` : "Watching the system's own traffic");
    if (fleet.jobs.length > 0 && scenario.duration === undefined)
      progress.say('The run goes on until every job has exited');
    const startMs = nowMs();
    fleet.begin();
    injector.begin();
    const problems = await runTraffic(testbed, emitter, events);
    const trafficEndMs = nowMs();
    if (scenario.duration !== undefined) watch.cutoffMs = trafficEndMs;

    // Faults stay on while the backlog passes them, or a count would come up short.
    phase = 'Draining';
    const drainAll = (): Promise<void> => drain(testbed, watch, trafficEndMs, injector);
    await drainAll();
    await injector.heal();
    await testbed.flush();
    await drainAll();
    const { effects, ...scene } = await takeScene(testbed);

    if (testbed.hasLostProxy) problems.push('The proxy stopped during the run. See eventsim-proxy.log.');
    if (effects && 'failure' in effects) problems.push(effects.failure);
    const stale = [...storedBefore].find((key) => monitor.ledger.has(key) && fleet.jobs.length > 0);
    if (stale !== undefined) problems.push(`lifecycle.effects listed ${quoted(stale)} before it was sent.`);
    const stored =
      effects && 'keys' in effects ? [...effects.keys].filter((key) => monitor.ledger.has(key)) : null;
    return {
      format: 1,
      name: scenario.name,
      seed: scenario.seed,
      rules,
      expect: scenario.expect,
      faults: injector.records,
      deaths: fleet.deaths,
      scene: { ...scene, stored, cutoffMs: watch.cutoffMs ?? null },
      runTimeMs: Math.max(trafficEndMs, watch.activeAtMs) - startMs,
      problems,
    };
  } finally {
    clearInterval(ticker);
    await injector.heal();
  }
}

async function entryOf(testbed: Testbed): Promise<Entry> {
  if (testbed.scenario.workload?.to.http !== undefined) return new HttpEntry(testbed.signal);
  return new BrokerEntry(await (await testbed.connect('eventsim workload')).createConfirmChannel());
}

/** Resolves, with what went wrong, when the workload is out and the jobs are done, or the duration is up. */
async function runTraffic(
  testbed: Testbed,
  emitter: Emitter,
  events: readonly WorkloadEvent[],
): Promise<string[]> {
  const { scenario, fleet, monitor, signal } = testbed;
  const { workload, duration } = scenario;
  const areJobsOver = (): boolean => {
    for (const job of fleet.jobs) {
      const [first] = job.deaths;
      const hasSent = job.components.some((name) => monitor.ledger.flow.senders.has(name));
      // Its journal has to come round through the broker before we can say that it sent nothing.
      const isHeard = first?.incarnations.every((id) => monitor.ledger.incarnation(id).ending);
      if (first && first.fault === null && isHeard && !hasSent) throw job.failure(`${first.how} at start`);
    }
    return fleet.jobs.every(({ state }) => state === 'over');
  };
  const [shortfall, jobsEnded] = await Promise.all([
    workload && emitter.emit(events, workload.rate, signal),
    until(areJobsOver, { timeoutMs: duration ?? jobTimeoutMs, signal }),
    sleep(duration ?? 0, signal),
  ]);
  await testbed.flush();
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
