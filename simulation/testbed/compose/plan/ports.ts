import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { takesConnections } from '../../../../base/local-ports.js';

const host = '127.0.0.1';

/** The ports that the runs of this process have claimed. A port stays a run's own while its container is down. */
const claimed = new Set<number>();

/** The loopback ports on which one run's containers are published. Each is held until its container is about to start. */
export class PortClaims {
  readonly #own = new Set<number>();
  readonly #held = new Map<string, Server[]>();

  /** Claims any free port. */
  async any(service: string): Promise<number> {
    for (;;) {
      const port = await this.#hold(service, 0);
      if (claimed.has(port)) continue;
      this.#claim(port);
      return port;
    }
  }

  /** Returns whether the port was free. */
  async exactly(service: string, port: number): Promise<boolean> {
    if (claimed.has(port)) return false;
    this.#claim(port);
    const isFree =
      !(await takesConnections(port)) &&
      (await this.#hold(service, port).then(
        () => true,
        // The engine may publish a low port that we may not bind ourselves.
        (error: NodeJS.ErrnoException) => error.code === 'EACCES',
      ));
    if (!isFree) for (const ports of [claimed, this.#own]) ports.delete(port);
    return isFree;
  }

  handOver(service: string): void {
    for (const server of this.#held.get(service) ?? []) server.close();
    this.#held.delete(service);
  }

  release(): void {
    for (const service of this.#held.keys()) this.handOver(service);
    for (const port of this.#own) claimed.delete(port);
  }

  #claim(port: number): void {
    for (const ports of [claimed, this.#own]) ports.add(port);
  }

  async #hold(service: string, port: number): Promise<number> {
    const server = createServer((socket) => socket.destroy());
    await once(server.listen(port, host), 'listening');
    this.#held.set(service, [...(this.#held.get(service) ?? []), server]);
    return (server.address() as AddressInfo).port;
  }
}
