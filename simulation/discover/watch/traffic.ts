// What `discover` saw of an application at work. All that it infers is a function of this.
import type { DependencyProtocol } from '../../../base/dependency-url.js';
import type { Message } from '../../../base/messages/message-variables.js';
import type { Topology } from '../../../rabbitmq/model/topology.js';
import type { LoggedWrite } from '../../../reporting/traffic-log.js';
import type { Observation } from '../../../schemas/observation.js';

export interface SeenDelivery {
  message: SeenMessage;
  component: string;
  /** Empty for an HTTP request. */
  queue: string;
  atMs: number;
  /** Undefined with auto-ack, or if the component gave no answer. */
  answer?: { kind: 'acked' | 'rejected' | 'requeued'; atMs: number };
}

/** A message, or a request to a component's HTTP API. */
export interface SeenMessage extends Message {
  properties: { headers?: object | undefined; [name: string]: unknown };
  from: string;
  atMs: number;
  /** The queues that it was routed to. */
  queues: string[];
  deliveries: SeenDelivery[];
  request?: { method: string; url: URL };
}

export interface SeenComponent {
  /** The queues that it read. */
  queues: string[];
  usesBroker: boolean;
  dependencies: string[];
  ports: number[];
  /** It ended by itself, with exit code 0. */
  hasFinished: boolean;
  /** The queues, exchanges and bindings that it declared. */
  declared: Set<string>;
  /** Its log speaks of an error. */
  hasComplained: boolean;
  /** The sentences that say why it could not reach the broker or a dependency, and the end of its log. */
  trouble: string;
}

export interface Traffic {
  /** In the order in which they were sent. */
  messages: SeenMessage[];
  writes: LoggedWrite[];
  components: Map<string, SeenComponent>;
  topology: Topology;
  /** The protocol of each dependency. */
  protocols: Readonly<Record<string, DependencyProtocol>>;
  /** The ports on this machine of the dependencies that were used. */
  calledPorts: number[];
  /** The dependencies on other hosts that were used. An HTTP service counts only if it was written to. */
  remote: string[];
  /** An event that began later may not have been seen to its end. */
  cutoffMs: number;
  /** For how long events were begun. */
  forMs: number;
  /** How many of the drive's HTTP requests got each status other than a 2xx. */
  refusedRequests?: ReadonlyMap<number, number>;
}

/** A queue that the broker names, or whose name has a random part, has another name in each run. */
export const isTemporary = (queue: string): boolean =>
  /^amq\.|[\da-f]{8}-[\da-f]{4}|[\da-f]{16}/i.test(queue);

/** Celery's workers tell each other that they are alive. */
export const isChatter = (exchange: string): boolean => /^celeryev$|\.pidbox$/.test(exchange);

/** Joins each message's content with the observations of its publish and its deliveries. Each message has a key of its own. */
export function messagesOf(
  rows: readonly Observation[],
  contents: ReadonlyMap<string, Pick<Message, 'content' | 'properties'>>,
  topology: Topology,
): SeenMessage[] {
  const messages = new Map<string, SeenMessage>();
  const deliveries = new Map<string, SeenDelivery>();
  for (const { kind, keys, component, exchange, routingKey, detail, timeMs } of rows) {
    const logged = contents.get(keys.join());
    if (kind !== 'sent' || !logged || isChatter(exchange)) continue;
    const queues = topology.queuesOf({ exchange, routingKey, envelope: detail });
    const { content, properties } = logged;
    messages.set(keys.join(), {
      content,
      properties,
      exchange,
      routingKey,
      from: component,
      atMs: timeMs,
      queues,
      deliveries: [],
    });
  }
  for (const { kind, keys, component, queue, subject, timeMs } of rows) {
    const [message, id] = [messages.get(keys.join()), `${component} ${subject} ${keys.join()}`];
    if (message && kind === 'received') {
      const delivery = { message, component, queue, atMs: timeMs };
      message.deliveries.push(delivery);
      deliveries.set(id, delivery);
    }
    const answered = deliveries.get(id);
    if (answered && (kind === 'acked' || kind === 'rejected' || kind === 'requeued'))
      answered.answer = { kind, atMs: timeMs };
  }
  return [...messages.values()];
}
