import type { Address } from '../../../base/addresses.js';
import type { Ending, Reply } from '../../../schemas/generated.js';
import type { Observation } from '../../../schemas/observation.js';
import { proxiedIncarnation } from '../../../schemas/routing.js';
import type { Monitor } from '../monitor/monitor.js';
import type { Attachment, Burial } from './attachment.js';

const wildcards = new Set(['0.0.0.0', '::']);

const givesReason = ({ kind, keys, detail }: Observation): boolean =>
  (kind === 'refused' || kind === 'severed') && keys.length === 0 && detail !== '';

/** The proxy outlives the process, and is told when one incarnation ends and the next begins. */
export class ProxyAttachment implements Attachment {
  readonly incarnations: string[] = [];
  brokerUrl: string | undefined;
  variables: Record<string, string> = {};
  obstacle: string | undefined;
  readonly #instance: string;
  readonly #monitor: Monitor;
  #ended = 0;

  constructor(instance: string, monitor: Monitor) {
    this.#instance = instance;
    this.#monitor = monitor;
    monitor.rowListeners.add((rows, batch) => {
      if (batch.instance === instance) this.obstacle = rows.findLast(givesReason)?.detail ?? this.obstacle;
    });
  }

  get #current(): string {
    return proxiedIncarnation(this.#monitor.scope.run, this.#instance, this.#ended + 1);
  }

  get hasConnected(): boolean {
    return [...this.#monitor.instances.values()].some(({ incarnation }) => incarnation === this.#current);
  }

  /** The same account and vhost, at the instance's own port. The proxy takes `guestPassword` in place of guest's own. */
  listensAt({ host = '127.0.0.1', port }: Address, upstreamUrl: string, guestPassword?: string): void {
    const url = new URL(upstreamUrl.replace(/^amqps:/, 'amqp:'));
    url.hostname = wildcards.has(host) ? '127.0.0.1' : host.includes(':') ? `[${host}]` : host;
    url.port = String(port);
    if (guestPassword !== undefined) {
      Object.assign(url, { username: 'guest', password: guestPassword });
      this.variables = { AMQP_PASSWORD: guestPassword };
    }
    this.brokerUrl = url.href;
  }

  prepare(): void {
    if (!this.incarnations.includes(this.#current)) this.incarnations.push(this.#current);
  }

  async bury(ending: Ending): Promise<Burial> {
    const monitor = this.#monitor;
    const incarnation = this.#current;
    const id = `end ${incarnation}`;
    let answer: Reply | undefined;
    const listen = (reply: Reply): void => {
      if (reply.command === id) answer ??= reply;
    };
    monitor.replyListeners.add(listen);
    await monitor.insist(
      'EndCommand',
      { ...monitor.scope, id, incarnation, ending },
      () => answer !== undefined,
    );
    monitor.replyListeners.delete(listen);
    if (answer?.refusal !== null) return { incarnations: [], disconnected: false };
    this.#ended++;
    return { incarnations: [incarnation], disconnected: true };
  }

  // The proxy knows connections, and no processes.
  buryChildren = (): Promise<void> => Promise.resolve();
  killStrays = (): Promise<void> => Promise.resolve();
}
