import { connect } from 'node:net';

const connectTimeoutMs = 2000;
/** Docker takes a connection to a published port by itself, and closes it within this time if the container doesn't. */
const forwarderClosesMs = 100;

function connects(host: string, port: number, staysOpenMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: connectTimeoutMs });
    const end = (isUp: boolean): void => {
      socket.destroy();
      resolve(isUp);
    };
    socket.on('connect', () => (staysOpenMs > 0 ? socket.setTimeout(staysOpenMs) : end(true)));
    socket.on('timeout', () => end(!socket.connecting)).on('data', () => end(true));
    socket.on('error', () => end(false)).on('end', () => end(false));
  });
}

/** Whether anything takes a connection. That may be so with nothing bound, as when Docker forwards with a firewall rule. */
export const takesConnections = (port: number): Promise<boolean> => connects('127.0.0.1', port, 0);

/** Whether a program is behind the port, and not only a forwarder. */
export const isListening = (port: number): Promise<boolean> => connects('localhost', port, forwarderClosesMs);
