import type { FlushAnswer } from '../../ledger/context/judging-context.js';
import { nowMs, sleep } from '../../base/clock.js';
import type { QueueState } from '../../rabbitmq/model/topology.js';
import { publishRunState } from './run-state.js';
import { type KeyLists, readKeyLists } from './stores/key-lists.js';
import type { ApplicationState, RecordedState } from '../recording/manifest.js';
import type { JoinPoint } from '../testbed/systems/system-under-test.js';
import type { Testbed } from '../testbed/testbed.js';

const samples = 3;
const betweenSamplesMs = 60;

/**
 * Reads the queue depths and the application's store between two flushes of all adapters. If an event moves between the
 * flushes, what we read may be stale for it, so the judge reports it as `unknown` and not as lost. For every other event
 * the reading is as good as one taken with the system frozen.
 */
export async function readFinalState(
  testbed: Testbed,
): Promise<Omit<RecordedState, 'cutoffMs' | keyof ApplicationState> & { lists: KeyLists }> {
  const { system, monitor, topologySync, signal } = testbed;
  testbed.queues.allowAllQueues();
  await topologySync.checkDeadLetterExchanges();
  const before = await system.flush(true);
  const atMs = nowMs();

  // An error queue that the scenario names outright may never have been declared where an adapter could see it.
  const named = testbed.rules.parked?.filter((pattern) => !/[*?]/.test(pattern)) ?? [];
  const queues = new Map<string, QueueState>();
  for (let sample = 0; sample < samples; sample++) {
    const names =
      sample === 0
        ? [...named, ...monitor.ledger.topology.queues]
        : [...queues].flatMap(([name, { depth }]) => (depth > 0 ? [name] : []));
    await sleep(betweenSamplesMs, signal);
    // A queue that was empty even once no longer holds anything from before the first flush.
    for (const [name, state] of await testbed.queues.states(names)) queues.set(name, state);
  }
  const lists = await readKeyLists(testbed);
  await sleep(betweenSamplesMs, signal);

  const after = await system.flush();
  const answers = [...after].map(([id, count]): [string, FlushAnswer] => [
    id,
    { before: before.get(id) ?? 0, after: count },
  ]);
  const started = system.fleet.workers.flatMap(({ attachment: { incarnations }, components }) =>
    incarnations.map((id): [string, string[]] => [id, components]),
  );
  for (const { attachment, name } of testbed.shovels.running)
    started.push(...attachment.incarnations.map((id): [string, string[]] => [id, [name]]));
  publishRunState(testbed, {
    answered: answers.map(([id]) => id),
    queues: [...queues].map(([name, state]) => ({ name, ...state })),
  });
  const joinPoint: JoinPoint = system.joinPoint;
  return {
    atMs,
    answers,
    started,
    baselines: joinPoint.baselines,
    settledMs: joinPoint.settledMs ?? null,
    followedMs: joinPoint.followedMs ?? null,
    knowsBindings: topologySync.knowsBindings,
    queues: [...queues],
    clocks: [...monitor.registry.clocks].map(([id, range]) => [id, ...range]),
    outages: testbed.connection.outages,
    lists,
  };
}
