import { nowMs } from '../../base/clock.js';
import { outboundMessage } from '../../rabbitmq/client/outbox.js';
import { loadSettings, type Settings } from '../../runtime/settings.js';
import type { Edit } from '../../schemas/generated.js';
import type { Descriptor } from '../../schemas/model/descriptor.js';
import { type ModelElement, Refusal } from '../../schemas/model/element-class.js';
import { Metamodel } from '../../schemas/model/metamodel.js';
import { exchanges, routingKey, type Scope } from '../../schemas/routing.js';
import { Follower, type News, type SubscribeOptions } from './follower.js';
import { Requests } from './requests.js';

/** Each falls back on its EVENTSIM_ variable, and gives way to those of a run. */
export interface ClientOptions {
  brokerUrl?: string;
  system?: string;
  systemVersion?: string;
  /** How long to wait for each answer of the Tool. The default is 10,000. */
  timeoutMs?: number;
}

type Any<Classes> = Classes[keyof Classes] & ModelElement;

/** Changes and follows the elements of one system. `Classes` has the type of each class, by its name. */
export class ModelClient<Classes> {
  readonly #metamodel: Metamodel;
  readonly #scope: Scope;
  readonly #maxBytes: number;
  readonly #requests: Requests;
  readonly #followers = new Set<Pick<Follower<unknown>, 'take' | 'restart' | 'stop'>>();
  #version = 0;

  static async connect<Classes>(
    descriptor: Descriptor,
    { timeoutMs = 10_000, ...options }: ClientOptions = {},
  ): Promise<ModelClient<Classes>> {
    const settings = loadSettings(process.env.EVENTSIM_RUN ? {} : options, {
      brokerUrl: process.env.AMQP_URL ?? '',
    });
    if (settings.brokerUrl === '') throw new TypeError('Give brokerUrl, or set EVENTSIM_BROKER_URL.');
    const client = new ModelClient<Classes>(new Metamodel(descriptor), settings, timeoutMs);
    await client.#requests.open();
    return client;
  }

  private constructor(
    metamodel: Metamodel,
    { brokerUrl, system, systemVersion, run, maxMessageBytes }: Settings,
    timeoutMs: number,
  ) {
    this.#metamodel = metamodel;
    this.#scope = { system, systemVersion, run };
    this.#maxBytes = maxMessageBytes;
    this.#requests = new Requests(
      brokerUrl,
      timeoutMs,
      (notification) => this.#followers.forEach((follower) => follower.take(notification)),
      () => this.#followers.forEach((follower) => follower.restart()),
    );
  }

  /** Adds or replaces elements, with all that stands within their containments. */
  put(...elements: Any<Classes>[]): Promise<number> {
    return this.apply({ put: elements });
  }

  /** What they contain goes too, unless something else still uses it. */
  remove(...ids: string[]): Promise<number> {
    return this.apply({ remove: ids });
  }

  /** All or none. It resolves with how many elements changed, or rejects with a `Refusal` that says why not. */
  async apply({
    put = [],
    remove = [],
  }: {
    put?: readonly Any<Classes>[];
    remove?: readonly string[];
  }): Promise<number> {
    // From the clock, so that the versions of a restarted program are newer than those it left.
    const version = (this.#version = Math.max(this.#version + 1, Math.floor(nowMs() * 1000)));
    const mutations = [
      ...this.#metamodel
        .flatten(put)
        .map(({ type, id, payload }): Edit => ({ op: 'update', class: type.name, id, version, payload })),
      ...remove.map((id): Edit => ({ op: 'remove', class: '', id, version, payload: Buffer.alloc(0) })),
    ];
    const { label: metamodel, fingerprint } = this.#metamodel;
    const request = outboundMessage(
      exchanges.mutations,
      routingKey(this.#scope, 'elements'),
      'MutationBatch',
      {
        ...this.#scope,
        metamodel,
        fingerprint,
        mutations,
      },
    );
    if (request.body.length > this.#maxBytes)
      throw new Refusal(
        `The mutation has ${request.body.length} bytes, and maxMessageBytes is ${this.#maxBytes}.`,
      );
    return this.#requests.ask(request);
  }

  /** Tells of a snapshot and then of each change, with no gap or repeat. Resolves with how to stop. */
  async subscribe<Name extends keyof Classes & string>(
    options: SubscribeOptions<Name>,
    tell: (news: News<Classes[Name]>) => void,
  ): Promise<() => void> {
    const follower: Follower<Classes[Name]> = new Follower(
      options,
      (request) =>
        this.#requests.ask(
          outboundMessage(exchanges.mutations, routingKey(this.#scope, 'subscriptions'), 'Subscribe', {
            ...this.#scope,
            ...request,
          }),
        ),
      (news) => {
        if (news.kind === 'end') this.#followers.delete(follower);
        try {
          tell(news);
        } catch (error) {
          // It is the program's own. Thrown here, amqplib would swallow it and drop the connection.
          queueMicrotask(() => {
            throw error;
          });
        }
      },
    );
    this.#followers.add(follower);
    await follower.start().catch((error: unknown) => {
      this.#followers.delete(follower);
      throw error;
    });
    return () => follower.stop('it was stopped');
  }

  close(): Promise<void> {
    for (const follower of this.#followers) follower.stop('the client was closed');
    return this.#requests.close();
  }
}
