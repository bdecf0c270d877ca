import { brokerAddress, urlsIn } from '../../../../base/broker-urls.js';
import { closeConnection, connectToBroker } from '../../../../rabbitmq/client/link.js';
import { Cluster } from './cluster.js';
import { NetworkThread } from './network/network-thread.js';

/** Puts load balancers in front of the nodes that `--broker` lists. Throws if it can log in to none of them. */
export async function joinCluster(list: string): Promise<Cluster> {
  await closeConnection(await connectToBroker(list, 'eventsim check'));
  const urls = urlsIn(list);
  const nodes = urls.map((url, index) => ({ ...brokerAddress(url), node: index + 1 }));
  return Cluster.open(new NetworkThread(), nodes, urls[0] ?? list);
}
