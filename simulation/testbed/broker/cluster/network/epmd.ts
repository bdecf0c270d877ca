import { once } from 'node:events';
import { connect } from 'node:net';
import { until } from '../../../../../base/clock.js';

const timeoutMs = 20_000;

// From "Distribution Protocol" in Erlang's manual.
const alive2Request = 120;
const normalNode = 77;
const tcpOverIpv4 = 0;
const [highestVersion, lowestVersion] = [6, 5];

const uint16 = (value: number): number[] => [value >> 8, value & 0xff];

function registration(name: string, port: number): Buffer {
  const fields = [
    alive2Request,
    ...uint16(port),
    normalNode,
    tcpOverIpv4,
    ...uint16(highestVersion),
    ...uint16(lowestVersion),
    ...uint16(name.length),
    ...Buffer.from(name, 'ascii'),
    // The length of a field of extra data.
    ...uint16(0),
  ];
  return Buffer.from([...uint16(fields.length), ...fields]);
}

/**
 * Tells an epmd that the node with this name listens at this port. A node asks its epmd for the port of each other
 * node, so this is how its connections are led through a link of ours. The entry lasts as long as this thread.
 */
export async function registerNode(epmdPort: number, name: string, port: number): Promise<void> {
  async function isAccepted(): Promise<boolean> {
    const socket = connect({ host: '127.0.0.1', port: epmdPort }).on('error', () => {});
    socket.write(registration(name, port));
    const [reply] = (await once(socket, 'data', { signal: AbortSignal.timeout(timeoutMs) }).catch(
      () => [],
    )) as Buffer[];
    // The reply's second byte is 0 for success.
    if (reply?.[1] !== 0) socket.destroy();
    return !socket.destroyed;
  }
  // epmd may not be listening yet.
  if (!(await until(isAccepted, { timeoutMs }))) throw new Error(`epmd did not start on port ${epmdPort}`);
}
