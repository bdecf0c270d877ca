import { adapterStateIn } from '../../schemas/adapter-state.js';
import type { RecordedCluster } from '../recording/manifest.js';
import type { Testbed } from '../testbed/testbed.js';

type Consumers = RecordedCluster['consumersAtStart'];

function streamConsumers({ monitor: { ledger }, system }: Testbed): Consumers {
  const states = system.alive.flatMap(({ components }) =>
    components.flatMap(({ state }) => adapterStateIn(state) ?? []),
  );
  return [...ledger.topology.queues]
    .filter((queue) => ledger.topology.isStream(queue))
    .map((stream) => [stream, states.reduce((sum, { consumers }) => sum + (consumers.get(stream) ?? 0), 0)]);
}

/** How many consumers each queue has, if it has any. Empty unless the run is on a cluster. */
export async function consumersOnCluster(testbed: Testbed): Promise<Consumers> {
  const { broker, queues, monitor } = testbed;
  if (!broker.cluster) return [];
  const states = await queues.states(monitor.ledger.topology.queues);
  const counted = [...states].map(([queue, { consumers }]) => [queue, consumers] as const);
  return [...new Map([...counted, ...streamConsumers(testbed)])].filter(([, count]) => count > 0);
}

export function recordedCluster(testbed: Testbed, consumersAtStart: Consumers): RecordedCluster | undefined {
  const { cluster, nodes } = testbed.broker;
  return (
    cluster && {
      nodes: cluster.size,
      isPrivate: nodes !== undefined,
      failures: nodes?.watch.history ?? [],
      consumersAtStart,
      streamConsumersAtEnd: streamConsumers(testbed),
    }
  );
}
