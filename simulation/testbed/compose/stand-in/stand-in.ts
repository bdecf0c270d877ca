import { readFileSync } from 'node:fs';
import { constants, createServer } from 'node:http2';
import { Duplex } from 'node:stream';
import { until } from '../../../../base/clock.js';
import { InputError } from '../../../../base/errors.js';
import { plain } from '../../../../base/text.js';
import type { Container } from '../engine/container.js';

/** A connection that a container has opened. */
export interface Call {
  stream: Duplex;
  /** Breaks it, so that the container sees a reset. */
  reset: () => void;
}

const startTimeoutMs = 60_000;

/** The arguments for `node` that make a container a stand-in on these ports. */
export const standInArguments = (ports: readonly number[]): string[] => [
  '--input-type=module',
  '-e',
  readFileSync(new URL('stand-in-main.js', import.meta.url), 'utf8'),
  ...ports.map(String),
];

const knock = `const [port, ...hosts] = process.argv.slice(1);
const knock = (host) => require('net').connect(port, host, () => process.exit(0)).on('error', () => setTimeout(knock, 50, host));
setTimeout(() => process.exit(1), 2000);
hosts.forEach(knock);`;

/**
 * Our end of a stand-in: a container that has the host names of the compose file's broker, or of a dependency. An
 * application that connects to `rabbitmq:5672` reaches it, and `onCall` gets that connection with the caller's IP address.
 */
export class StandIn {
  readonly container: Container;
  hasEnded = false;
  #close = (): void => {};

  constructor(container: Container) {
    this.container = container;
  }

  async start(onCall: (call: Call, from: string, port: number) => void, signal: AbortSignal): Promise<void> {
    const { input, output, errors } = await this.container.attach({ hasInput: true });
    let [isListening, said] = [false, ''];
    this.#close = () => input.destroy();
    errors.on('data', (chunk: Buffer) => (said = (said + chunk.toString()).slice(-500)));
    errors.on('end', () => (this.hasEnded = true));
    const server = createServer({
      maxSessionMemory: 1000,
      maxSessionInvalidFrames: 2 ** 30,
      settings: { initialWindowSize: 2 ** 18 },
    });
    server.on('session', (session) => session.on('close', this.#close).setLocalWindowSize(2 ** 24));
    server.on('stream', (stream, { from, port }) => {
      stream.on('error', () => {}).respond();
      if (port === undefined) return void ((isListening = true), stream.end());
      onCall({ stream, reset: () => stream.close(constants.NGHTTP2_CANCEL) }, String(from), Number(port));
    });
    await this.container.start();
    server.emit(
      'connection',
      Duplex.from({ readable: output, writable: input }).on('error', () => {}),
    );
    await until(() => isListening || this.hasEnded, { timeoutMs: startTimeoutMs, everyMs: 10, signal });
    if (!isListening)
      throw new InputError(
        `The container ${this.container.service} did not start. Its image must have Node 18 or later: see system.compose.standInImage. ${plain(said)}`,
      );
  }

  /** Whether that port, at any of these addresses, takes a connection within two seconds. */
  reaches(addresses: string[], port: number, node: readonly string[], signal: AbortSignal): Promise<boolean> {
    return this.container.succeeds([...node, '-e', knock, String(port), ...addresses], signal);
  }

  close(): void {
    this.#close();
  }
}
