import { randomBytes } from 'node:crypto';
import { parseDuration } from '../../base/units.js';
import { messageOf } from '../../base/errors.js';
import type { Notification, Operation, Subscribe } from '../../schemas/generated.js';
import { everyEvent } from '../../schemas/model/default.js';
import type { Descriptor } from '../../schemas/model/descriptor.js';
import { Refusal } from '../../schemas/model/element-class.js';
import { Metamodel } from '../../schemas/model/metamodel.js';
import type { Scope } from '../../schemas/routing.js';

/** Which elements a subscription follows. */
export interface SubscribeOptions<Name = string> {
  /** Only elements of this class and its subclasses. By default, elements of every class. */
  class?: Name;
  /**
   * In place of the model's elements, every publish and delivery that an adapter observes from now on. Each is reported
   * as an added `SimpleEvent`.
   */
  everyEvent?: boolean;
  /** Only these kinds of change. By default, all of them. */
  operations?: Operation[];
  /**
   * Only elements for which this CEL expression over `element` is true. An element that starts to match is reported as
   * added, and one that stops matching as removed.
   */
  filter?: string;
  /** How long the subscription lasts, such as `10min`. By default it lasts until it is stopped. */
  expiresIn?: string;
}

/**
 * What a subscriber is told, in this order: `start`, a `snapshot` for each existing element, `synced`, an `add`,
 * `update` or `remove` for each change, and `end`.
 */
export type News<Element> =
  /** A snapshot follows, which replaces all that came before. This is sent again after an outage. */
  | { kind: 'start' }
  | { kind: 'snapshot' | Operation; element: Element; version: number; sequence: number }
  | { kind: 'synced' }
  | { kind: 'end'; reason: string };

type SendRequest = (request: Omit<Subscribe, keyof Scope>) => Promise<unknown>;

const leaseMs = 30_000;
const renewEveryMs = 3000;

const newId = (): string => randomBytes(8).toString('hex');

/**
 * Keeps one subscription alive by renewing its lease. If a notification is missing, it subscribes again for a new
 * snapshot.
 */
export class Follower<Element> {
  #id = newId();
  #stream: { name: string; next: number } | undefined;
  #renewal: NodeJS.Timeout | undefined;
  #expiry: NodeJS.Timeout | undefined;
  #isOver = false;
  readonly #options: SubscribeOptions;
  readonly #send: SendRequest;
  readonly #listener: (news: News<Element>) => void;
  readonly #metamodels = new Map<string, Metamodel>();

  constructor(options: SubscribeOptions, send: SendRequest, listener: (news: News<Element>) => void) {
    this.#options = options;
    this.#send = send;
    this.#listener = listener;
  }

  async start(): Promise<void> {
    const { expiresIn } = this.#options;
    const expiresInMs = expiresIn === undefined ? undefined : parseDuration(expiresIn);
    if (expiresIn !== undefined && !expiresInMs)
      throw new TypeError(`expiresIn is a duration such as '10min', of at most 24 days, not ${expiresIn}`);
    await this.#request(leaseMs);
    if (this.#isOver) return;
    this.#renewal = setInterval(() => this.#renew(), renewEveryMs);
    if (expiresInMs) this.#expiry = setTimeout(() => this.stop('it has expired'), expiresInMs);
  }

  restart(): void {
    if (this.#isOver) return;
    this.#request(0).catch(() => {});
    this.#id = newId();
    this.#renew();
  }

  stop(reason: string): void {
    if (this.#isOver) return;
    this.#isOver = true;
    clearInterval(this.#renewal);
    clearTimeout(this.#expiry);
    this.#request(0).catch(() => {});
    this.#listener({ kind: 'end', reason });
  }

  take(notification: Notification): void {
    const { subscription, stream, number, part } = notification;
    if (subscription !== this.#id || this.#isOver) return;
    const isNew = stream !== this.#stream?.name;
    const expected = isNew ? 0 : (this.#stream?.next ?? 0);
    if (number < expected) return;
    if (number > expected || part === 'end') return this.restart();
    this.#stream = { name: stream, next: number + 1 };
    let all;
    try {
      all = this.#newsIn(notification, isNew);
    } catch (error) {
      // Subscribing again would only bring the same notification again, without end.
      return this.stop(`a notification could not be read: ${messageOf(error)}`);
    }
    if (!all) return this.restart();
    for (const news of all) if (!this.#isOver) this.#listener(news);
  }

  /**
   * Returns undefined if a change belongs to a metamodel that we do not have, such as one that has since been removed.
   */
  #newsIn({ metamodels, changes, part }: Notification, isNew: boolean): News<Element>[] | undefined {
    for (const metamodel of metamodels.map((text) => new Metamodel(JSON.parse(text) as Descriptor)))
      this.#metamodels.set(metamodel.label, metamodel);
    const all: News<Element>[] = isNew ? [{ kind: 'start' }] : [];
    for (const { op, metamodel, class: name, payload, version, sequence } of changes) {
      const element = this.#metamodels.get(metamodel)?.classNamed(name).decode(payload) as
        Element | undefined;
      if (!element) return undefined;
      all.push({ kind: part === 'snapshot' ? part : op, element, version, sequence });
    }
    return part === 'synced' ? [...all, { kind: part }] : all;
  }

  /** A refusal ends the subscription. A timeout does not, since a later renewal may find the Tool running again. */
  #renew(): void {
    this.#request(leaseMs).catch((error: unknown) => error instanceof Refusal && this.stop(messageOf(error)));
  }

  #request(expiresInMs: number): Promise<unknown> {
    const { operations = [], filter = null } = this.#options;
    const name = this.#options.everyEvent ? everyEvent : (this.#options.class ?? null);
    return this.#send({ id: this.#id, class: name, operations, filter, expiresInMs });
  }
}
