import { until } from '../../base/clock.js';
import { plain } from '../../base/text.js';
import type { Testbed } from '../testbed/testbed.js';
import { BrokerEntryPoint } from '../workload/broker-entry-point.js';
import { Emitter } from '../workload/emitter.js';
import { type EntryPoint, HttpEntryPoint } from '../workload/entry-points.js';
import type { EventSequence } from '../workload/event-store.js';

const jobTimeoutMs = 3_600_000;

/** Makes the emitter that sends the workload, by HTTP or over a connection of its own to the application's broker. */
export async function openEmitter({
  scenario,
  broker,
  monitor,
  reporter,
  signal,
}: Pick<Testbed, 'scenario' | 'broker' | 'monitor' | 'reporter' | 'signal'>): Promise<Emitter> {
  const { workload } = scenario;
  const emitterAt = (entry: EntryPoint): Emitter =>
    new Emitter(
      entry,
      reporter.identity,
      reporter.batcher,
      monitor.ledger.topology.conditions,
      workload?.retry,
    );
  if (workload?.to.http !== undefined) return emitterAt(new HttpEntryPoint(signal));
  const entry = await BrokerEntryPoint.open({
    connect: () => broker.connect('eventsim workload'),
    hasOtherNodes: (broker.cluster?.size ?? 1) > 1,
    isDisturbed: () => (broker.nodes?.watch.outOfService.length ?? 0) > 0,
    isOutOfReach({ exchange, routingKey }) {
      const away = broker.nodes?.watch.classicQueuesAway ?? [];
      const queues = monitor.ledger.topology.queuesOf({ exchange, routingKey });
      return away.some((queue) => queues.length === 0 || queues.includes(queue));
    },
    signal,
  });
  const emitter = emitterAt(entry);
  broker.suspendDuringRestarts({ suspend: () => emitter.suspend(signal), resume: () => emitter.resume() });
  return emitter;
}

/**
 * Sends the workload and waits for the jobs, or for the scenario's duration. Resolves with a sentence for each reason
 * why the traffic fell short. `aborted` is the signal of the scenario's `abortIf`.
 */
export async function runTraffic(
  {
    scenario,
    workload,
    system,
    monitor,
    signal,
  }: Pick<Testbed, 'scenario' | 'system' | 'monitor' | 'signal'> & {
    workload: { events: EventSequence };
  },
  emitter: Emitter,
  aborted: AbortSignal,
): Promise<string[]> {
  const { duration } = scenario;
  const { fleet } = system;
  /** Throws if a job died by itself before it had sent anything, since the run could then test nothing. */
  const assertJobsStarted = (): void => {
    for (const job of fleet.jobs) {
      const [first] = job.deaths;
      const hasSent = job.components.some((name) => monitor.ledger.flow.senders.has(name));
      // Its last observations come to us through the broker. Until they have, we can't say that it sent nothing.
      const isHeard = first?.incarnations.every((id) => monitor.ledger.incarnation(id).ending);
      if (first && first.fault === null && isHeard && !hasSent) throw job.failedStart(first.how);
    }
  };
  const areJobsOver = (): boolean => {
    assertJobsStarted();
    return fleet.jobs.every(({ state }) => state === 'over');
  };
  const [shortfall, jobsEnded] = await Promise.all([
    scenario.workload && emitter.emit(workload.events, scenario.workload.rate, signal),
    until(() => areJobsOver() || aborted.aborted, { timeoutMs: duration ?? jobTimeoutMs, signal }),
    until(() => aborted.aborted, { timeoutMs: duration ?? 0, signal }),
  ]);
  // A flush can take seconds, and the faults of an attached system must not stay on for that long.
  if (!system.isAttached) await system.flush();
  assertJobsStarted();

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
