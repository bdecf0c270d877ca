import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { InputError } from '../../../../base/errors.js';
import { counted } from '../../../../base/text.js';
import { logFromFirst } from '../../processes/log-file.js';
import type { Supervisor } from '../../processes/supervisor.js';
import { type Broker, type ClusterSpec, type OwnBroker, ownBroker } from '../broker.js';
import type { Installation } from '../installation.js';
import { againIfPortIsTaken, freePorts, host, type NodeOptions, PrivateNode } from '../private-node.js';
import { startPrivateNode } from '../single-node.js';
import { Cluster } from './cluster.js';
import { NetworkThread } from './network/network-thread.js';
import { agentArguments, NodeAgent } from './node-agent.js';
import { type Member, NodeControl } from './node-control.js';
import { providePluginFiles } from './plugin-files.js';

export interface ClusterProvision {
  installation: Installation;
  supervisor: Supervisor;
  signal: AbortSignal;
}

const nameOf = (node: number): string => `node${node}`;
const fullNameOf = (node: number): string => `${nameOf(node)}@localhost`;

/** A channel looks for overdue acks once a minute, which would keep a short `consumer_timeout` from being enforced. */
function tickFor(consumerTimeout: string | undefined): string[] {
  const ms = Number(consumerTimeout);
  return ms < 600_000 ? [`{channel_tick_interval, ${Math.max(100, Math.round(ms / 10))}}`] : [];
}

async function prepareMembers(
  { installation, supervisor, signal }: ClusterProvision,
  { nodes, pluginFiles, settings }: ClusterSpec,
  plugins: readonly string[],
): Promise<Member[]> {
  const pluginVariables = providePluginFiles(pluginFiles, supervisor.temporaryFolder(), installation);
  const allPorts = await freePorts(nodes);
  const names = allPorts.map((_, index) => `'${fullNameOf(index + 1)}'`);
  const common: NodeOptions = {
    cookie: randomBytes(16).toString('hex'),
    plugins,
    conf: settings,
    settings: [
      ...(nodes > 1 ? [`{cluster_nodes, {[${names.join()}], disc}}`] : []),
      ...tickFor(settings.consumer_timeout),
    ],
    erlangArguments: agentArguments,
  };
  return allPorts.map((ports, index) => {
    const env = { ...pluginVariables, RABBITMQ_NODENAME: fullNameOf(index + 1) };
    const options = { ...common, title: `Node ${index + 1} of the cluster`, env };
    const node = new PrivateNode(installation, supervisor, signal, ports, options);
    return { node, agent: new NodeAgent(node.folder) };
  });
}

/** A node that can't join the others, or can't use a plug-in, starts all the same. Only its log says why. */
async function checkFormed(
  first: Member,
  api: OwnBroker,
  control: NodeControl,
  plugins: readonly string[],
): Promise<void> {
  const fail = (reason: string): never => {
    const log = logFromFirst(
      /\[(error|critical)\]|\[warning\].*(plugin|peer|cluster)/i,
      join(first.node.folder, 'log', `${fullNameOf(1)}.log`),
    );
    throw new InputError(`The cluster did not form: ${reason}. Node 1 may say why. ${log}`);
  };
  const { length } = JSON.parse(await api.request('GET', 'nodes?columns=name')) as unknown[];
  if (length < control.numbers.length) fail(`it has only ${counted(length, 'node')}`);
  const trouble = await control.awaitWhole();
  if (trouble !== undefined) fail(trouble);
  const missing = plugins.find((plugin) => !first.agent.status?.applications.includes(plugin));
  if (missing !== undefined) fail(`the plug-in ${missing} did not start`);
}

/**
 * Starts the nodes that the application uses, and one more for EventSim's own messages, which no fault touches. The nodes
 * reach each other through the links of a `Network`, and clients reach them through its load balancers.
 */
export const startPrivateCluster = (
  provision: ClusterProvision,
  spec: ClusterSpec,
  plugins: readonly string[],
): Promise<Broker> =>
  againIfPortIsTaken(async () => {
    const { installation, supervisor, signal } = provision;
    const members = await prepareMembers(provision, spec, plugins);
    const network = new NetworkThread();
    const monitoring = startPrivateNode(installation, supervisor, signal);
    const stopMonitoring = monitoring.then(
      (node) => () => node.stop(),
      () => () => {},
    );
    const stop = async (): Promise<void> => {
      await Promise.all([
        ...members.map(({ node }) => node.stop()),
        network.close(),
        stopMonitoring.then((end) => end()),
      ]);
    };
    try {
      await network.call(
        'link',
        members.map(({ node: { ports } }, index) => ({ ...ports, node: index + 1, name: nameOf(index + 1) })),
      );
      await Promise.all([...members.map(({ node }) => node.start()), monitoring]);
      return {
        ...(await asBroker(members, network, await monitoring, plugins, signal)),
        clusterSpec: spec,
        stop,
      };
    } catch (error) {
      await stop();
      throw error;
    }
  });

async function asBroker(
  members: Member[],
  network: NetworkThread,
  monitoring: OwnBroker,
  plugins: readonly string[],
  signal: AbortSignal,
): Promise<Broker> {
  const [first] = members as [Member];
  const nodes = new NodeControl(members, network, signal);
  const description = `a private RabbitMQ cluster of ${counted(members.length, 'node')}`;
  const own = ownBroker({ host, ...first.node.ports, plugins }, description, {
    stop: () => Promise.resolve(),
    async takeDown(how) {
      const strikes = await Promise.all(
        nodes.numbers.map((node) => nodes.strike(node, { kind: how }, 'restartBroker')),
      );
      return async () => {
        await Promise.all(strikes.map(({ heal }) => heal()));
      };
    },
  });
  await checkFormed(first, own, nodes, plugins);
  const addresses = members.map(({ node }, index) => ({
    node: index + 1,
    host,
    port: node.ports.amqpPort,
    tls: false,
  }));
  const cluster = await Cluster.open(network, addresses, await own.addressForRun());
  return {
    ...own,
    cluster,
    nodes,
    async addressForRun() {
      nodes.watch.history = [];
      await own.addressForRun();
      return cluster.shared.url;
    },
    monitoringAddress: () => monitoring.addressForRun(),
  };
}
