import { byText } from '../../base/sets.js';
import type { Binding } from '../../rabbitmq/model/bindings.js';
import type { Route, Topology } from '../../rabbitmq/model/topology.js';
import { messageId } from '../../schemas/origin.js';
import { openRecording } from '../analysis/measures/open-recording.js';
import { readManifest } from '../recording/recording.js';
import type { Exploration } from './exploration.js';

/** The broker's own queues, and EventSim's. */
const foreignQueue = /^(amq|eventsim)\./;

const idOf = ({ exchange, routingKey, target, condition }: Binding): string =>
  JSON.stringify([exchange, routingKey, target, condition]);

/** Collects the queues and bindings that the application declares, and those through which a message of any trial went. */
export class Coverage {
  #runs = 0;
  readonly #queues = new Set<string>();
  readonly #bindings = new Map<string, Binding>();

  get untouched(): Exploration['untouched'] {
    return {
      queues: [...this.#queues].sort(),
      bindings: [...this.#bindings]
        .sort(([a], [b]) => byText(a, b))
        .map(([, { exchange, routingKey, target: queue }]) => ({ exchange, routingKey, queue })),
    };
  }

  async take(recording: string): Promise<void> {
    if (this.#runs > 0 && this.#queues.size + this.#bindings.size === 0) return;
    const { topology, routes, holding } = await trafficIn(recording);
    const declared = [...topology.queues].filter((queue) => !foreignQueue.test(queue));
    if (++this.#runs === 1)
      for (const queue of declared) {
        this.#queues.add(queue);
        for (const binding of topology.bindingsOf(queue)) this.#bindings.set(idOf(binding), binding);
      }
    // A queue that the second run lacks gets a new name at each start, so the user could do nothing with its name.
    const isTemporary = (queue: string): boolean => this.#runs === 2 && !declared.includes(queue);
    const reached = new Set([...holding, ...routes.flatMap((route) => topology.queuesOf(route))]);
    for (const queue of this.#queues)
      if (reached.has(queue) || isTemporary(queue)) this.#queues.delete(queue);
    for (const [id, binding] of this.#bindings)
      if (isTemporary(binding.target) || routes.some((route) => topology.mayPass(route, binding)))
        this.#bindings.delete(id);
  }
}

/** The routes that a run's messages took, those of its dead letters included, and the queues that were seen to hold any. */
async function trafficIn(
  recording: string,
): Promise<{ topology: Topology; routes: Route[]; holding: Set<string> }> {
  const routes = new Map<string, Route>();
  const add = (route: Route): unknown => routes.set(JSON.stringify(route), route);
  const deliveries = new Map<string, Route & { queue: string }>();
  const rejected: (Route & { queue: string })[] = [];
  const manifest = readManifest(recording);
  const judge = await openRecording(recording, manifest, {
    disruptions: [],
    onRows(rows, { incarnation }) {
      for (const { kind, subject, queue, exchange, routingKey, detail } of rows) {
        const id = messageId(incarnation, subject);
        if (kind === 'sent') add({ exchange, routingKey, envelope: detail });
        if (kind === 'received') deliveries.set(id, { queue, exchange, routingKey });
        const delivery = kind === 'rejected' && deliveries.get(id);
        if (delivery) rejected.push(delivery);
      }
    },
  });
  const { topology } = judge.context.ledger;
  const filled = manifest.scene.queues.flatMap(([name, { depth }]) => (depth > 0 ? name : []));
  const holding = new Set([...filled, ...[...deliveries.values()].map(({ queue }) => queue)]);
  // Nothing reports that a message has expired or was pushed out. It shows in the queue that gets the dead letter.
  const expired = [...routes.values()]
    .flatMap((route) =>
      topology.queuesOf(route).flatMap((queue) => topology.deadLetterRoute(queue, route.routingKey) ?? []),
    )
    .filter((route) => topology.queuesOf(route).some((queue) => holding.has(queue)));
  const deadLetters = rejected.flatMap(
    ({ queue, routingKey }) => topology.deadLetterRoute(queue, routingKey) ?? [],
  );
  // A delivery does not show the headers that routed it, so on a headers exchange a publish is the better witness.
  const published = new Set([...routes.values()].map(({ exchange }) => exchange));
  for (const { exchange, routingKey } of deliveries.values())
    if (!published.has(exchange) || topology.typeOf(exchange) !== 'headers') add({ exchange, routingKey });
  return {
    topology,
    routes: [...routes.values(), ...deadLetters, ...expired],
    holding,
  };
}
