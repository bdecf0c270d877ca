import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { nowMs } from '../../../base/clock.js';

export interface RecordedRequest {
  atMs: number;
  method: string;
  url: URL;
  headers: Record<string, unknown>;
  content: Buffer;
}

const maxBytes = 64 * 2 ** 20;
const answerTimeoutMs = 60_000;
/** These describe one connection or one client, and not the event. */
const ofTheConnection =
  /^(host|connection|proxy-.*|keep-alive|content-length|transfer-encoding|expect|accept-encoding|accept-language|sec-.*|user-agent|te|upgrade)$/;

export const isOnThisMachine = (host: string): boolean =>
  /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[?::1\]?)$/i.test(host);

/**
 * An HTTP proxy on loopback for the command that drives the application. It passes each request on, and keeps those that
 * sent something to this machine and were answered with a 2xx.
 */
export class RequestRecorder {
  readonly requests: RecordedRequest[] = [];
  /** How many such requests got each other status. No answer counts as 502. */
  readonly failures = new Map<number, number>();
  readonly #server = createServer((incoming, response) => this.#pass(incoming, response));
  #bytes = 0;

  /** Resolves with the variables that lead a command's requests here. Node ignores `http_proxy`, so it gets a preload. */
  async start(): Promise<(ports: readonly number[]) => Record<string, string>> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    const { port } = this.#server.address() as AddressInfo;
    const preload = new URL('redirect-requests-main.js', import.meta.url);
    return (ports) => ({
      http_proxy: `http://127.0.0.1:${port}`,
      no_proxy: '',
      NO_PROXY: '',
      NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --import=${preload.href}?from=${ports.join()}&to=${port}`,
    });
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  #pass(incoming: IncomingMessage, response: ServerResponse): void {
    const { method = '', headers } = incoming;
    const url = URL.parse(incoming.url ?? '', `http://${headers.host}`);
    if (url?.protocol !== 'http:' || Number(url.port) === incoming.socket.localPort)
      return void response.writeHead(400).end();
    const [atMs, chunks] = [nowMs(), [] as Buffer[]];
    const isEvent = ['POST', 'PUT', 'PATCH'].includes(method) && isOnThisMachine(url.hostname);
    const finish = (status: number): void => {
      if (!isEvent || this.#bytes > maxBytes) return;
      if (status >= 300) return void this.failures.set(status, (this.failures.get(status) ?? 0) + 1);
      const own = Object.fromEntries(Object.entries(headers).filter(([name]) => !ofTheConnection.test(name)));
      this.requests.push({ atMs, method, url, headers: own, content: Buffer.concat(chunks) });
    };
    const outgoing = request(url, { method, headers, agent: false, timeout: answerTimeoutMs }, (answer) => {
      finish(answer.statusCode ?? 502);
      answer
        .on('error', () => response.destroy())
        .pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    outgoing.on('timeout', () => outgoing.destroy());
    outgoing.on('error', () => {
      if (!response.headersSent) finish(502);
      response.destroy();
    });
    incoming.on(
      'data',
      (chunk: Buffer) => isEvent && (this.#bytes += chunk.length) <= maxBytes && chunks.push(chunk),
    );
    incoming.on('error', () => outgoing.destroy()).pipe(outgoing);
  }
}
