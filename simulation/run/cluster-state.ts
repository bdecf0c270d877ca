import type { RecordedCluster } from '../recording/manifest.js';
import type { Testbed } from '../testbed/testbed.js';

type Consumers = RecordedCluster['consumersAtStart'];

/** How many consumers the broker counts for each queue that has any. Empty unless the run is on a cluster. */
export async function consumersOnCluster({ broker, queues, monitor }: Testbed): Promise<Consumers> {
  const states = broker.cluster ? await queues.states(monitor.ledger.topology.queues) : [];
  return [...states].flatMap(([queue, { consumers }]): Consumers =>
    consumers > 0 ? [[queue, consumers]] : [],
  );
}

export const recordedCluster = (
  { broker: { cluster, nodes } }: Testbed,
  consumersAtStart: Consumers,
): RecordedCluster | undefined =>
  cluster && {
    nodes: cluster.size,
    isPrivate: nodes !== undefined,
    failures: nodes?.watch.history ?? [],
    consumersAtStart,
  };
