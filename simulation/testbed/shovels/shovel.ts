import { z } from 'zod';
import { nowMs, until } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import { plain, quoted } from '../../../base/text.js';
import type { Heartbeat } from '../../../schemas/generated.js';
import { shovelComponent } from '../../../schemas/routing.js';
import type { ShovelSpec } from '../../scenario/shovels.js';
import type { OwnBroker } from '../broker/broker.js';
import type { WayToHost } from '../broker/host-tunnel.js';
import { ProxyAttachment } from '../fleet/proxy-attachment.js';
import type { CommandSender } from '../monitor/command-sender.js';
import type { Monitor } from '../monitor/monitor.js';

export interface ShovelParts {
  broker: Pick<OwnBroker, 'request' | 'wayToHost'>;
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
  /** The definition that the broker was given. */
  #value: object | undefined;
  #way: WayToHost | undefined;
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
    return this.#value !== undefined;
  }

  /** It has removed itself, as its `delete-after` told it to. */
  get hasFinished(): boolean {
    return this.#hasFinished;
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

  /** Resolves when it consumes, or has already done all that its `delete-after` allows. */
  async start(): Promise<void> {
    const { broker, signal } = this.#parts;
    const { attachment, spec } = this;
    const failed = (why: string): InputError =>
      new InputError(`The shovel ${quoted(spec.name)} of the definitions file did not start: ${plain(why)}`);
    const uri = await this.#uriOfProxy();
    attachment.prepare();
    this.#value = { ...spec.options, 'src-uri': uri, 'dest-uri': uri };
    await broker.request('PUT', this.#path, { value: this.#value }).catch((error: unknown) => {
      throw failed(reasonIn(error));
    });
    const isDecided = async (): Promise<boolean> =>
      this.#hasConsumed || attachment.obstacle !== undefined || this.#checkFinished();
    await until(isDecided, { timeoutMs: startTimeoutMs, signal });
    if (!this.#hasConsumed && !this.#hasFinished)
      throw failed(`${attachment.obstacle ?? `it was not consuming after ${startTimeoutMs / 1000} s`}.`);
  }

  async remove(): Promise<void> {
    const { broker } = this.#parts;
    this.#way?.close();
    if (!this.#value) return;
    try {
      // RabbitMQ 4.2 keeps a trace of a shovel that has removed itself, and would then not start the next run's shovel of that
      // name. Defining it again and deleting it clears that trace. It can move nothing meanwhile, since the proxy has stopped.
      if (this.#removesItself) await broker.request('PUT', this.#path, { value: this.#value });
      await broker.request('DELETE', this.#path);
    } catch {
      // The broker is down or has refused the shovel. Its next run begins by deleting the vhost, and all that is in it.
    }
  }

  get #removesItself(): boolean {
    const { options } = this.spec;
    return (options['src-delete-after'] ?? options['delete-after'] ?? 'never') !== 'never';
  }

  get #path(): string {
    return `${parameters}/${encodeURIComponent(this.spec.name)}`;
  }

  async #uriOfProxy(): Promise<string> {
    const { broker, signal } = this.#parts;
    const url = new URL(this.attachment.brokerUrl ?? '');
    this.#way = await broker.wayToHost?.(Number(url.port), signal);
    if (this.#way) url.host = `${this.#way.host}:${this.#way.port}`;
    return url.href;
  }

  #hear({ components: [status] }: Heartbeat): void {
    if (!status) return;
    const wasReconnecting = this.isReconnecting;
    this.#hasConsumed ||= status.consumes.length > 0;
    // A shovel has one connection for its source, and one for its destination.
    this.#isConnected = (proxyState.safeParse(JSON.parse(status.state)).data?.connections ?? 0) >= 2;
    if (wasReconnecting) this.#changedAtMs = nowMs();
    // The broker may be down, and the next heartbeat asks again.
    if (this.#hasConsumed && !this.#isConnected && !this.#hasFinished) this.#checkFinished().catch(() => {});
  }

  /** A shovel with a `delete-after` removes its own definition when it has moved that many messages. */
  async #checkFinished(): Promise<boolean> {
    if (!this.#removesItself) return false;
    const defined = named.parse(JSON.parse(await this.#parts.broker.request('GET', parameters)));
    return (this.#hasFinished ||= defined.every((shovel) => shovel.name !== this.spec.name));
  }
}
