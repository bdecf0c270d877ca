import { randomBytes } from 'node:crypto';
import { outboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import type { Subscribe } from '../../schemas/generated.js';
import { Refusal } from '../../schemas/model/element-class.js';
import type { Metamodels } from '../model/metamodels/metamodels.js';
import type { ChangeSubscription } from '../model/subscriptions/subscription.js';
import type { SystemModel } from '../model/system-model.js';

/**
 * Sends each subscription to its subscriber's queue. A portion is sent only when the broker has confirmed the one
 * before.
 */
export class QueueSubscriptions {
  readonly #outbox: Pick<Outbox, 'send'>;
  readonly #metamodels: Metamodels;
  readonly #open = new Map<string, { subscription: ChangeSubscription; terms: string }>();

  constructor(outbox: Pick<Outbox, 'send'>, metamodels: Metamodels) {
    this.#outbox = outbox;
    this.#metamodels = metamodels;
  }

  /** Starts, renews or cancels a subscription. Throws a Refusal if the request is invalid. */
  take(request: Subscribe, queue: string | undefined, model: SystemModel): void {
    if (!queue) throw new Refusal('A subscription needs a reply_to queue.');
    const { id, expiresInMs, ...rest } = request;
    const [name, terms] = [JSON.stringify([queue, id]), JSON.stringify(rest)];
    const known = this.#open.get(name);
    if (expiresInMs <= 0) return known?.subscription.end('it was cancelled');
    if (known && known.terms !== terms)
      throw new Refusal('A renewal cannot change a subscription. Give it another id.');
    if (known) return known.subscription.renew(expiresInMs);
    const subscription = model.subscribe(request);
    this.#open.set(name, { subscription, terms });
    void this.#send(subscription, id, queue).finally(() => this.#open.delete(name));
  }

  async #send(subscription: ChangeSubscription, id: string, queue: string): Promise<void> {
    const stream = randomBytes(8).toString('hex');
    const described = new Set<string>();
    let number = 0;
    for await (const { part, entries, reason } of subscription.portions()) {
      const labels = entries
        .map(({ change }) => change.metamodel)
        .filter((label) => !described.has(label) && described.add(label));
      const metamodels = labels
        .flatMap((label) => this.#metamodels.find(label) ?? [])
        .map(({ metamodel }) => JSON.stringify(metamodel.descriptor));
      const notification = {
        subscription: id,
        stream,
        number: number++,
        metamodels,
        changes: entries.map(({ change }) => change),
        part,
        reason,
      };
      const isSent = await new Promise((onDone) =>
        this.#outbox.send({ ...outboundMessage('', queue, 'Notification', notification), onDone }),
      );
      if (!isSent) return;
    }
  }
}
