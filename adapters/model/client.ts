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

/**
 * Where a model client connects. In a run, `brokerUrl`, `system` and `systemVersion` are ignored in favour of the
 * run's.
 */
export interface ClientOptions {
  /** The broker that the Tool uses. The default is EVENTSIM_BROKER_URL, or else AMQP_URL. */
  brokerUrl?: string;
  /** The system that the elements belong to. The default is EVENTSIM_SYSTEM. */
  system?: string;
  /** The version of that system. The default is EVENTSIM_SYSTEM_VERSION. */
  systemVersion?: string;
  /** How many milliseconds to wait for each answer from the Tool. The default is 10,000. */
  timeoutMs?: number;
}

type AnyElement<Classes> = Classes[keyof Classes] & ModelElement;

/**
 * Lets a program change the elements of one system's model in the Tool, and follow changes to them. It sends each
 * request through the broker and waits for the Tool's answer. After a lost connection, it sends its open requests again
 * and restarts its subscriptions.
 *
 * @typeParam Classes The type of each class of the metamodel, by the name of the class.
 * @example
 * const client = await connect({ system: 'shop' });
 * const stop = await client.subscribe({ class: 'Channel' }, (news) => console.log(news.kind));
 */
export class ModelClient<Classes> {
  readonly #metamodel: Metamodel;
  readonly #scope: Scope;
  readonly #maxBytes: number;
  readonly #requests: Requests;
  readonly #followers = new Set<Pick<Follower<unknown>, 'take' | 'restart' | 'stop'>>();
  #version = 0;

  /**
   * Connects a client for any metamodel.
   *
   * @param descriptor The metamodel, as `eventsim codegen` writes it to descriptor.ts.
   * @param options The broker to connect to, and the system whose elements the client changes and follows.
   * @returns The client, once it is connected. It rejects with a TypeError if no broker is given.
   */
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

  /**
   * Adds or replaces elements in one atomic mutation, as `apply` does.
   *
   * @param elements The elements. Those that they contain are put as well.
   * @returns How many elements changed.
   */
  put(...elements: AnyElement<Classes>[]): Promise<number> {
    return this.apply({ put: elements });
  }

  /**
   * Removes elements in one atomic mutation, as `apply` does.
   *
   * @param ids The ids of the elements. Those that they contain are removed too, unless something else still uses them.
   * @returns How many elements changed.
   */
  remove(...ids: string[]): Promise<number> {
    return this.apply({ remove: ids });
  }

  /**
   * Applies one atomic mutation: either all of it takes effect, or none of it.
   *
   * @param mutation `put` has the elements to add or replace, and `remove` has the ids of those to remove.
   * @returns How many elements changed. It rejects with a `Refusal` if the mutation is not valid, and with another
   *   error if the Tool does not answer in time. After a timeout, the mutation may still be applied.
   */
  async apply({
    put = [],
    remove = [],
  }: {
    put?: readonly AnyElement<Classes>[];
    remove?: readonly string[];
  }): Promise<number> {
    // Versions come from the clock, so that those of a restarted program are newer than those from before its restart.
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

  /**
   * Follows elements. The listener gets a snapshot and then each change, with no gap or repeat.
   *
   * @param options Which elements and operations to follow, and for how long.
   * @param listener Called with each piece of news. What it throws becomes an uncaught exception.
   * @returns A function that stops the subscription. The promise resolves once the Tool has accepted it.
   */
  async subscribe<Name extends keyof Classes & string>(
    options: SubscribeOptions<Name>,
    listener: (news: News<Classes[Name]>) => void,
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
          listener(news);
        } catch (error) {
          // This error is the program's own. If it were thrown here, amqplib would swallow it and drop the connection.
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

  /** Ends every subscription and closes the connection. Requests that still await their answer are rejected. */
  close(): Promise<void> {
    for (const follower of this.#followers) follower.stop('the client was closed');
    return this.#requests.close();
  }
}
