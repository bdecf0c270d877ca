import type { FlushAnswer } from '../../ledger/context/judging-context.js';
import { nowMs, sleep } from '../../base/clock.js';
import type { QueueState } from '../../rabbitmq/model/topology.js';
import { type KeyLists, readKeyLists } from './stores/key-lists.js';
import type { ApplicationState, RecordedState } from '../recording/manifest.js';
import type { Testbed } from '../testbed/testbed.js';

const samples = 3;
const betweenSamplesMs = 60;

/**
 * Looks at the queues and the store between two flushes. What was observed between them was in motion, and
 * the ledger leaves it open. For the rest, the look is as good as one taken with the system frozen.
 */
export async function takeScene(
  testbed: Testbed,
): Promise<Omit<RecordedState, 'cutoffMs' | keyof ApplicationState> & { lists: KeyLists }> {
  const { signal, shell, monitor } = testbed;
  await testbed.reviewTopology();
  const before = await testbed.flush(true);
  const atMs = nowMs();

  const named = testbed.rules.parked?.filter((pattern) => !/[*?]/.test(pattern)) ?? [];
  const queues = new Map<string, QueueState>();
  for (let sample = 0; sample < samples; sample++) {
    const names =
      sample === 0
        ? [...named, ...monitor.ledger.topology.queues]
        : [...queues].flatMap(([name, { depth }]) => (depth > 0 ? [name] : []));
    await sleep(betweenSamplesMs, signal);
    // A queue that was empty even once no longer holds anything from before the first flush.
    for (const [name, state] of await testbed.queueStates(names)) queues.set(name, state);
  }
  const lists = await readKeyLists(testbed.scenario.lifecycle, shell);
  await sleep(betweenSamplesMs, signal);

  const after = await testbed.flush();
  const answers = [...after].map(([id, count]): [string, FlushAnswer] => [
    id,
    { before: before.get(id) ?? 0, after: count },
  ]);
  const started = testbed.fleet.workers.flatMap(({ attachment: { incarnations }, components }) =>
    incarnations.map((id): [string, string[]] => [id, components]),
  );
  return {
    atMs,
    answers,
    started,
    baselines: [...(testbed.visit?.baselines ?? [])],
    settledMs: testbed.visit?.scope.settledMs ?? null,
    followedMs: testbed.visit?.scope.followedMs ?? null,
    knowsBindings: testbed.knowsBindings,
    queues: [...queues],
    clocks: [...monitor.registry.clocks].map(([id, range]) => [id, ...range]),
    // A copy, as the monitor goes on while the system is stopped.
    outages: structuredClone(monitor.outages),
    lists,
  };
}
