import { z } from 'zod';
import { nowMs, until } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import { plain, quoted } from '../../../base/text.js';
import type { Heartbeat } from '../../../schemas/generated.js';
import { shovelComponent } from '../../../schemas/routing.js';
import type { ShovelSpec } from '../../scenario/shovels.js';
import type { OwnBroker } from '../broker/broker.js';
import { ProxyAttachment } from '../fleet/proxy-attachment.js';
import type { CommandSender } from '../monitor/command-sender.js';
import type { Monitor } from '../monitor/monitor.js';

export interface ShovelParts {
  request: OwnBroker['request'];
  monitor: Monitor;
  commands: CommandSender;
  signal: AbortSignal;
}

const parameters = 'parameters/shovel/%2F';
const startTimeoutMs = 30_000;
const named = z.array(z.object({ name: z.string() }));
const proxyState = z.object({ connections: z.number() });
const refusal = z.object({ reason: z.string() });

/** The management API answers with JSON, whose `reason` has the broker's own words. */
function reasonIn(error: unknown): string {
  const message = messageOf(error);
  try {
    const { reason } = refusal.parse(JSON.parse(message.slice(message.indexOf('{'))));
    return reason.replace(/\s+/g, ' ').trim();
  } catch {
    return message;
  }
}

/**
 * One of RabbitMQ's own shovels, on the run's broker. Both of its URIs lead to its port of the run's proxy, which therefore
 * sees each delivery, publish, confirm and ack of it, as it does for a component.
 */
export class Shovel {
  readonly spec: ShovelSpec;
  readonly name: string;
  readonly instance: string;
  readonly attachment: ProxyAttachment;
  readonly #parts: ShovelParts;
  #hasConsumed = false;
  #isConnected = false;
  #hasFinished = false;
  #changedAtMs = 0;

  constructor(spec: ShovelSpec, parts: ShovelParts) {
    const { monitor, commands } = parts;
    this.spec = spec;
    this.name = shovelComponent(spec.name);
    this.instance = `${this.name}-1`;
    this.attachment = new ProxyAttachment(this.instance, monitor, commands);
    this.#parts = parts;
    monitor.on('heartbeat', (heartbeat) => heartbeat.instance === this.instance && this.#hear(heartbeat));
  }

  get isSetUp(): boolean {
    return this.attachment.incarnations.length > 0;
  }

  /** It has lost a connection, and the broker will start it again after its `reconnect-delay`. A delay of 0 means never. */
  get isReconnecting(): boolean {
    const reconnects = this.spec.options['reconnect-delay'] !== 0;
    return reconnects && this.#hasConsumed && !this.#isConnected && !this.#hasFinished;
  }

  /** The last time at which it was away, and would come back. It is now while that lasts. */
  get heldUpUntilMs(): number {
    return this.isReconnecting ? nowMs() : this.#changedAtMs;
  }

  /** Resolves when it consumes, or has already done all that its `delete-after` allows. `uri` leads to its port of the proxy. */
  async start(uri: string): Promise<void> {
    const { request, signal } = this.#parts;
    const { attachment, spec } = this;
    const failed = (why: string): InputError =>
      new InputError(`The shovel ${quoted(spec.name)} of the definitions file did not start: ${plain(why)}`);
    attachment.prepare();
    const value = { ...spec.options, 'src-uri': uri, 'dest-uri': uri };
    await request('PUT', this.#path, { value }).catch((error: unknown) => {
      throw failed(reasonIn(error));
    });
    const isDecided = async (): Promise<boolean> =>
      this.#hasConsumed || attachment.obstacle !== undefined || this.#checkFinished();
    await until(isDecided, { timeoutMs: startTimeoutMs, signal });
    if (!this.#hasConsumed && !this.#hasFinished)
      throw failed(`${attachment.obstacle ?? `it was not consuming after ${startTimeoutMs / 1000} s`}.`);
  }

  async remove(): Promise<void> {
    // If the broker is down, its next run begins by deleting the vhost, and the shovel with it.
    if (this.isSetUp) await this.#parts.request('DELETE', this.#path).catch(() => {});
  }

  get #path(): string {
    return `${parameters}/${encodeURIComponent(this.spec.name)}`;
  }

  #hear({ components: [status] }: Heartbeat): void {
    if (!status) return;
    const wasReconnecting = this.isReconnecting;
    this.#hasConsumed ||= status.consumes.length > 0;
    // A shovel has one connection for its source, and one for its destination.
    this.#isConnected = (proxyState.safeParse(JSON.parse(status.state)).data?.connections ?? 0) >= 2;
    if (wasReconnecting) this.#changedAtMs = nowMs();
    // The broker may be down, and the next heartbeat asks again.
    if (this.isReconnecting) this.#checkFinished().catch(() => {});
  }

  /** A shovel with a `delete-after` removes its own definition when it has moved that many messages. */
  async #checkFinished(): Promise<boolean> {
    const { options, name } = this.spec;
    if ((options['src-delete-after'] ?? options['delete-after'] ?? 'never') === 'never') return false;
    const defined = named.parse(JSON.parse(await this.#parts.request('GET', parameters)));
    return (this.#hasFinished ||= defined.every((shovel) => shovel.name !== name));
  }
}
