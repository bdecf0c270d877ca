import { destinationsOf } from '../context/destinations.js';
import type { ComponentGraph } from '../context/component-graph.js';
import { type Delivery, has, isConsumed, type Publish, type TrailStep } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/** One message on a hop, with every attempt to send it. Attempts have the same route and the same body. */
export interface EventPart {
  publishes: Publish[];
  /** Its deliveries to the hop's receiver. */
  deliveries: Delivery[];
  /**
   * Whether the same process had already sent this body by this route, or the message reaches the receiver by several
   * queues.
   */
  isCopy: boolean;
}

/** What one component sent to another for one lifecycle. */
export interface HopTraffic {
  from: string;
  to: string;
  parts: EventPart[];
}

/** The passage of one lifecycle through one component: what the component was given, and what it passed on. */
export interface Passage {
  component: string;
  inputs: HopTraffic[];
  outputs: HopTraffic[];
  /**
   * Each time that the component was handed the event. These are its deliveries or, for an HTTP entry, the requests.
   */
  attempts: TrailStep[];
}

export const messageName = ({ exchange, routingKey, digest }: Publish): string =>
  `${digest} ${exchange}\0${routingKey}`;

// These two run several times for each lifecycle, and `flatMap` takes ten times as long as a loop.
export function partsOn(hops: readonly HopTraffic[]): EventPart[] {
  const all: EventPart[] = [];
  for (const { parts } of hops) for (const part of parts) all.push(part);
  return all;
}

export function publishesOn(hops: readonly HopTraffic[]): Publish[] {
  const all: Publish[] = [];
  for (const { publishes } of partsOn(hops)) for (const publish of publishes) all.push(publish);
  return all;
}

/** Whether the delivery was acked or the request was answered with success, so that it will not be repeated. */
export const isFinished = (attempt: TrailStep): boolean =>
  attempt.type === 'delivery' ? isConsumed(attempt) : attempt.confirmed;

/**
 * Whether a source sent the event from two processes, which suggests that it was restarted and sent the event again.
 * For any other component, two processes are just instances that share the parts.
 */
export function wasRestartedOver({ inputs, outputs }: Passage): boolean {
  return inputs.length === 0 && new Set(publishesOn(outputs).map((step) => step.incarnation)).size > 1;
}

/**
 * The components that got the message, or should have. Of those that compete for one queue, it is enough that one got
 * it.
 */
function receiversOf(publish: Publish, trail: Trail, context: JudgingContext): Set<string> {
  const attempts = trail.deliveriesOf(publish);
  const isPassedOver = (attempt: Delivery): boolean =>
    !isConsumed(attempt) && attempts.some((other) => other.queue === attempt.queue && isConsumed(other));
  const actual = attempts.filter((attempt) => !isPassedOver(attempt)).map((attempt) => attempt.component);
  const receivers = new Set(actual);
  for (const queue of destinationsOf(publish, trail, context)) {
    const consumers = context.consumersAfter(queue, publish.routingKey);
    if (!consumers.some((name) => actual.includes(name))) for (const name of consumers) receivers.add(name);
  }
  return receivers;
}

/**
 * The queues by which the receiver should get a copy each, or `['']` if it gets just one. A dead letter also comes by
 * another queue, but is not a further copy.
 */
function queuesAt(to: string, publish: Publish, trail: Trail, context: JudgingContext): string[] {
  const { sure } = context.routingOf(publish);
  const [only, second] = trail.effectsOf(publish);
  if (!second && sure.length <= 1 && only?.type === 'delivery' && only.queue === (sure[0] ?? only.queue))
    return [''];
  const firsts = trail
    .deliveriesOf(publish)
    .filter((step) => step.component === to && !has(step, 'deadLettered'));
  const isStillRead = (queue: string): boolean =>
    context.system.queues?.get(queue)?.exists === true &&
    context.ledger.topology.consumersOf(queue).join() === to;
  const queues = new Set([...firsts.map(({ queue }) => queue), ...sure.filter(isStillRead)]);
  return queues.size > 1 ? [...queues] : [''];
}

function hopsOf(
  trail: Trail,
  context: JudgingContext,
  flow: ComponentGraph,
  sendsCopies: (component: string) => boolean,
): HopTraffic[] {
  const hops: { from: string; to: string; parts: Map<string, EventPart> }[] = [];
  const timesSent = new Map<string, number>();
  function copyNumberOf(publish: Publish): number {
    const byProcess = `${publish.incarnation.id} ${messageName(publish)}`;
    const copy = timesSent.get(byProcess) ?? 0;
    if (!publish.refused) timesSent.set(byProcess, copy + 1);
    return copy;
  }
  for (const publish of trail.publishes) {
    const from = publish.component;
    const name = messageName(publish);
    const copy = sendsCopies(from) ? copyNumberOf(publish) : 0;
    for (const to of has(publish, 'http') ? [] : receiversOf(publish, trail, context)) {
      if (!flow.follows(from, to)) continue;
      let hop = hops.find((each) => each.from === from && each.to === to);
      if (!hop) hops.push((hop = { from, to, parts: new Map<string, EventPart>() }));
      for (const queue of queuesAt(to, publish, trail, context)) {
        const id = copy === 0 && queue === '' ? name : `${copy} ${queue}\0${name}`;
        const part = hop.parts.get(id) ?? { publishes: [], deliveries: [], isCopy: copy > 0 || queue !== '' };
        const isOwn = (step: Delivery): boolean =>
          step.component === to && (queue === '' || step.queue === queue || has(step, 'deadLettered'));
        part.publishes.push(publish);
        part.deliveries.push(...trail.deliveriesOf(publish).filter(isOwn));
        hop.parts.set(id, part);
      }
    }
  }
  return hops.map(({ from, to, parts }) => ({ from, to, parts: [...parts.values()] }));
}

/**
 * The passages of one lifecycle, upstream ones first. `sendsCopies` says whether a component sends the same body
 * several times on purpose, so that each counts as a part.
 */
export function passagesOf(
  trail: Trail,
  context: JudgingContext,
  flow: ComponentGraph,
  sendsCopies: (component: string) => boolean,
): Passage[] {
  const hops = hopsOf(trail, context, flow, sendsCopies);
  const requests = trail.publishes.filter((publish) => has(publish, 'http'));
  const components = new Set<string>();
  for (const { from, to } of hops) components.add(from).add(to);
  return [...components]
    .map((component) => {
      const inputs = hops.filter(({ to }) => to === component);
      const retries = trail.deliveries.filter(
        (step) => step.component === component && step.from === component,
      );
      const deliveries = partsOn(inputs)
        .flatMap((part) => part.deliveries)
        .concat(retries)
        .filter((delivery) => !has(delivery, 'withheld'));
      const outputs = hops.filter(({ from }) => from === component);
      return { component, inputs, outputs, attempts: inputs.length > 0 ? deliveries : requests };
    })
    .sort((a, b) => flow.depthOf(a.component) - flow.depthOf(b.component));
}
