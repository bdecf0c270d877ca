// Messages that leave the application: replies to the drive, and events for a consumer that is not among the components.
import { entryOf, groupBy } from '../../../base/sets.js';
import { isErrorName, queueFactsOf } from '../../../ledger/context/queue-facts.js';
import { Topology } from '../../../rabbitmq/model/topology.js';
import { observation } from '../../../schemas/observation.js';
import { replyQueue } from '../../testbed/fleet/drain.js';
import { isTemporary, type SeenMessage, type Traffic } from '../watch/traffic.js';

function copyOfMessage(message: SeenMessage): SeenMessage {
  const copy = { ...message };
  copy.deliveries = message.deliveries.map((delivery) => ({ ...delivery, message: copy }));
  return copy;
}

function copyOf(topology: Topology): Topology {
  const copy = new Topology();
  copy.restore(structuredClone(topology.containers));
  return copy;
}

/** The same traffic, as it would be with a workload in the drive's place. Replies then go to a queue that nobody reads. */
export function withoutDeliveriesTo(traffic: Traffic, drive: string): Traffic {
  const own = traffic.components.get(drive)?.queues ?? [];
  const renamed = (queue: string): string => (own.includes(queue) && isTemporary(queue) ? replyQueue : queue);
  const messages = traffic.messages.map((message) => {
    const received = message.deliveries
      .filter(({ component }) => component === drive)
      .map(({ queue }) => queue);
    const { replyTo } = message.properties;
    const copy: SeenMessage = {
      ...message,
      queues: [...new Set([...message.queues, ...received].map(renamed))],
      properties: {
        ...message.properties,
        ...(message.from === drive && typeof replyTo === 'string' && { replyTo: renamed(replyTo) }),
      },
    };
    // Only the default exchange leads to that queue, since nothing binds it.
    if (message.exchange !== '') copy.queues = copy.queues.filter((queue) => queue !== replyQueue);
    copy.deliveries = message.deliveries
      .filter(({ component }) => component !== drive)
      .map((delivery) => ({ ...delivery, message: copy }));
    return copy;
  });
  const topology = copyOf(traffic.topology);
  topology.forgetConsumers(new Set([drive]));
  const components = new Map(
    [...traffic.components].map(([name, seen]) => [name, name === drive ? { ...seen, queues: [] } : seen]),
  );
  return { ...traffic, messages, topology, components };
}

/** The traffic as it would be with a reader for each output of the application. */
export interface Drained {
  traffic: Traffic;
  /** The queue of each new component. */
  drains: Map<string, string>;
  /** Gives a message of the earlier traffic with its new deliveries. */
  drained: (message: SeenMessage) => SeenMessage;
}

/**
 * Gives a reader to each queue that nobody reads and that a component sends all its events to. Such a queue is an output of
 * the application, and only as an end is it checked. `keyed` are the messages of the events.
 */
export function withDrains(
  keyed: readonly SeenMessage[],
  traffic: Traffic,
  entries: ReadonlySet<SeenMessage>,
): Drained {
  const [topology, { components }] = [copyOf(traffic.topology), traffic];
  const copies = new Map<SeenMessage, SeenMessage>();
  const received = groupBy(
    keyed.flatMap(({ deliveries }) => deliveries),
    ({ component }) => component,
  );
  const sent = keyed
    .filter((message) => !entries.has(message))
    .flatMap((message) => message.queues.map((queue) => ({ queue, message })));
  const drains = new Map<string, string>();
  for (const [queue, own] of groupBy(sent, (each) => each.queue)) {
    const { consumers, isDelay } = queueFactsOf(queue, topology, null);
    const senders = new Set(own.map(({ message }) => message.from));
    const inputs = Math.min(
      entries.size,
      [...senders].reduce((sum, name) => sum + (received.get(name)?.length ?? 0), 0),
    );
    // A queue that gets only some events may be where failures are put aside.
    if (
      consumers.length > 0 ||
      isDelay ||
      isErrorName(queue) ||
      isTemporary(queue) ||
      own.length < 0.9 * inputs
    )
      continue;
    const component = `${queue.replace(/[^\w.-]/g, '-').slice(0, 80)}-reader`;
    if (components.has(component)) continue;
    drains.set(component, queue);
    topology.learn(observation({ kind: 'consuming', queue, component }));
    for (const { message } of own) {
      const copy = entryOf(copies, message, () => copyOfMessage(message));
      const { atMs } = message;
      copy.deliveries.push({ message: copy, component, queue, atMs, answer: { kind: 'acked', atMs } });
    }
  }
  const drained = (message: SeenMessage): SeenMessage => copies.get(message) ?? message;
  return { traffic: { ...traffic, topology, messages: traffic.messages.map(drained) }, drains, drained };
}
