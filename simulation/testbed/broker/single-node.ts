import { InputError } from '../../../base/errors.js';
import type { Supervisor } from '../processes/supervisor.js';
import { type OwnBroker, ownBroker } from './broker.js';
import type { Installation } from './installation.js';
import {
  againIfPortIsTaken,
  freePorts,
  host,
  type NodeOptions,
  type NodePorts,
  PrivateNode,
} from './private-node.js';

/** Starts a broker of one node. */
export const startPrivateNode = (
  installation: Installation,
  supervisor: Supervisor,
  signal: AbortSignal,
  options: NodeOptions = {},
): Promise<OwnBroker> =>
  againIfPortIsTaken(async () => {
    const [ports] = (await freePorts(1)) as [NodePorts];
    const node = new PrivateNode(installation, supervisor, signal, ports, options);
    await node.start().catch(async (error: unknown) => {
      await node.stop();
      throw error instanceof InputError
        ? new InputError(`${error.message}\nName another RabbitMQ with --broker.`)
        : error;
    });
    const description = `a private RabbitMQ on ${host}:${ports.amqpPort}`;
    return ownBroker({ host, ...ports, plugins: options.plugins ?? [] }, description, {
      stop: () => node.stop(),
      takeDown: (how) => node.takeDown(how).then(() => () => node.start()),
    });
  });
