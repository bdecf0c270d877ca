import type { Listener } from '../../../base/addresses.js';
import { nowMs } from '../../../base/clock.js';
import { problemInWords } from '../../../ledger/fold/calls.js';
import type { Ending } from '../../../schemas/generated.js';
import type { Observation } from '../../../schemas/observation.js';
import { proxiedIncarnation } from '../../../schemas/routing.js';
import type { CommandSender } from '../monitor/command-sender.js';
import type { Monitor } from '../monitor/monitor.js';
import { nodeVariables } from '../processes/variables.js';
import type { Attachment, ProcessEnd } from './attachment.js';

const wildcards = new Set(['0.0.0.0', '::']);

const givesReason = ({ kind, keys, detail }: Observation): boolean =>
  (kind === 'refused' || kind === 'severed') && keys.length === 0 && detail !== '';

/** The proxy can't see a process die. So the run tells it, and the proxy counts later connections as the next incarnation's. */
export class ProxyAttachment implements Attachment {
  readonly incarnations: string[] = [];
  brokerUrl: string | undefined;
  readonly variables: Record<string, string> = {};
  obstacle: string | undefined;
  dependencyObstacle: string | undefined;
  readonly #instance: string;
  readonly #monitor: Monitor;
  readonly #commands: CommandSender;
  readonly #nodeUrls: string[] = [];
  #ended = 0;

  constructor(instance: string, monitor: Monitor, commands: CommandSender) {
    this.#commands = commands;
    this.#instance = instance;
    this.#monitor = monitor;
    monitor.on('observations', (rows, batch) => {
      if (batch.instance !== instance) return;
      this.obstacle = rows.findLast(givesReason)?.detail ?? this.obstacle;
      for (const { kind, peer, detail } of rows)
        if (kind === 'unreadable' || kind === 'unreachable')
          this.dependencyObstacle = problemInWords({
            kind,
            dependency: peer,
            reason: detail,
            component: instance,
          });
    });
  }

  get #current(): string {
    return proxiedIncarnation(this.#monitor.scope.run, this.#instance, this.#ended + 1);
  }

  get hasConnected(): boolean {
    return this.#monitor.registry.alive(nowMs()).some(({ incarnation }) => incarnation === this.#current);
  }

  /** Points the instance at its own port of the proxy, with the broker's account and vhost. `guestPassword` replaces guest's password. */
  listensAt({ host = '127.0.0.1', port, node }: Listener, upstreamUrl: string, guestPassword?: string): void {
    const url = new URL(upstreamUrl.replace(/^amqps:/, 'amqp:'));
    url.hostname = wildcards.has(host) ? '127.0.0.1' : host.includes(':') ? `[${host}]` : host;
    url.port = String(port);
    if (guestPassword !== undefined) {
      Object.assign(url, { username: 'guest', password: guestPassword });
      this.variables.AMQP_PASSWORD = guestPassword;
    }
    if (node === undefined) this.brokerUrl = url.href;
    else this.#nodeUrls[node - 1] = url.href;
    Object.assign(this.variables, nodeVariables(this.#nodeUrls.length > 0 ? this.#nodeUrls : [url.href]));
  }

  prepare(): void {
    if (!this.incarnations.includes(this.#current)) this.incarnations.push(this.#current);
  }

  async finish(ending: Ending): Promise<ProcessEnd> {
    const incarnation = this.#current;
    const answer = await this.#commands.ask({
      ...this.#monitor.scope,
      id: `end ${incarnation}`,
      incarnation,
      ending,
    });
    // The proxy refuses while a connection of that incarnation is still open.
    if (answer?.refusal !== null) return { incarnations: [], disconnected: false };
    this.#ended++;
    return { incarnations: [incarnation], disconnected: true };
  }

  // The proxy sees connections and not processes, so it knows nothing of an instance's children.
  finishDeadChildren = (): Promise<void> => Promise.resolve();
  killStrays = (): Promise<void> => Promise.resolve();
}
