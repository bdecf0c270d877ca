// The thread that carries a cluster's traffic. See NetworkThread.
import { parentPort } from 'node:worker_threads';
import { messageOf } from '../../../../../base/errors.js';
import { Network } from './network.js';
import type { NetworkCall, NetworkResult } from './network-thread.js';

const network = new Network();

async function resultOf({ id, method, args }: NetworkCall): Promise<NetworkResult> {
  try {
    return { id, value: await Reflect.apply(network[method], network, args) };
  } catch (error) {
    return { id, error: messageOf(error) };
  }
}

parentPort?.on(
  'message',
  (call: NetworkCall) => void resultOf(call).then((result) => parentPort?.postMessage(result)),
);
