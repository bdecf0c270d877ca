import { destinationsOf } from '../context/destinations.js';
import type { ForwardFlow } from './forward-flow.js';
import { type Delivery, has, isConsumed, type Publish, type TrailStep } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/** One message on a hop, with every attempt to send it. Attempts have the same route and the same body. */
export interface EventPart {
  publishes: Publish[];
  /** At the hop's receiver. */
  deliveries: Delivery[];
  /** The same process had already sent this body down this route, or the message came by another queue too. */
  isCopy: boolean;
}

/** What one component sent to another for one lifecycle. */
export interface HopTraffic {
  from: string;
  to: string;
  parts: EventPart[];
}

/** What a component was given of one lifecycle, and what it passed on. */
export interface Passage {
  component: string;
  inputs: HopTraffic[];
  outputs: HopTraffic[];
  /** Every time that it was handed the event: its deliveries or, for an HTTP entry, the requests. */
  attempts: TrailStep[];
}

export const messageName = ({ exchange, routingKey, digest }: Publish): string =>
  `${digest} ${exchange}\0${routingKey}`;

/** Whether the component is done with it, so that nobody will hand it over again. */
export const isFinished = (attempt: TrailStep): boolean =>
  attempt.type === 'delivery' ? isConsumed(attempt) : attempt.confirmed;

/** A source sent it from two processes. Further on, that is just how several instances share the parts. */
export function wasRestartedOver({ inputs, outputs }: Passage): boolean {
  const senders = outputs.flatMap(({ parts }) =>
    parts.flatMap(({ publishes }) => publishes.map((step) => step.incarnation)),
  );
  return inputs.length === 0 && new Set(senders).size > 1;
}

/** Components that compete for a queue stand in for each other, so one of them is expected only if none took it. */
function receiversOf(publish: Publish, trail: Trail, context: JudgingContext): Set<string> {
  const offers = trail.deliveriesOf(publish);
  const isPassedOver = (offer: Delivery): boolean =>
    !isConsumed(offer) && offers.some((other) => other.queue === offer.queue && isConsumed(other));
  const actual = offers.filter((offer) => !isPassedOver(offer)).map((offer) => offer.component);
  const expected = destinationsOf(publish, trail, context).flatMap((queue) => {
    const consumers = context.consumersAfter(queue, publish.routingKey);
    return consumers.some((name) => actual.includes(name)) ? [] : consumers;
  });
  return new Set([...actual, ...expected]);
}

/** A component that reads two queues gets a copy from each, and each is owed. A dead letter comes by another queue, and is no copy. */
function queuesAt(to: string, publish: Publish, trail: Trail, context: JudgingContext): string[] {
  const firsts = trail
    .deliveriesOf(publish)
    .filter((step) => step.component === to && !has(step, 'deadLettered'));
  const isStillRead = (queue: string): boolean =>
    context.system.queues?.get(queue)?.exists === true &&
    context.ledger.topology.consumersOf(queue).join() === to;
  const queues = new Set([
    ...firsts.map(({ queue }) => queue),
    ...context.routingOf(publish).sure.filter(isStillRead),
  ]);
  return queues.size > 1 ? [...queues] : [''];
}

function hopsOf(
  trail: Trail,
  context: JudgingContext,
  flow: ForwardFlow,
  sendsCopies: (component: string) => boolean,
): HopTraffic[] {
  const hops = new Map<string, { from: string; to: string; parts: Map<string, EventPart> }>();
  const timesSent = new Map<string, number>();
  for (const publish of trail.publishes) {
    const from = publish.component;
    const [name, byProcess] = [messageName(publish), `${publish.incarnation.id} ${messageName(publish)}`];
    const copy = sendsCopies(from) ? (timesSent.get(byProcess) ?? 0) : 0;
    if (!publish.refused) timesSent.set(byProcess, copy + 1);
    for (const to of has(publish, 'http') ? [] : receiversOf(publish, trail, context)) {
      if (!flow.isForward(from, to)) continue;
      const hop = hops.get(`${from}\0${to}`) ?? { from, to, parts: new Map<string, EventPart>() };
      for (const queue of queuesAt(to, publish, trail, context)) {
        const id = `${copy} ${queue}\0${name}`;
        const part = hop.parts.get(id) ?? { publishes: [], deliveries: [], isCopy: copy > 0 || queue !== '' };
        const isOwn = (step: Delivery): boolean =>
          step.component === to && (queue === '' || step.queue === queue || has(step, 'deadLettered'));
        part.publishes.push(publish);
        part.deliveries.push(...trail.deliveriesOf(publish).filter(isOwn));
        hop.parts.set(id, part);
      }
      hops.set(`${from}\0${to}`, hop);
    }
  }
  return [...hops.values()].map(({ from, to, parts }) => ({ from, to, parts: [...parts.values()] }));
}

/** The way of one lifecycle through each component, upstream ones first. */
export function passagesOf(
  trail: Trail,
  context: JudgingContext,
  flow: ForwardFlow,
  sendsCopies: (component: string) => boolean,
): Passage[] {
  const hops = hopsOf(trail, context, flow, sendsCopies);
  const requests = trail.publishes.filter((publish) => has(publish, 'http'));
  return [...new Set(hops.flatMap(({ from, to }) => [from, to]))]
    .map((component) => {
      const inputs = hops.filter(({ to }) => to === component);
      const retries = trail.deliveries.filter(
        (step) => step.component === component && step.from === component,
      );
      const deliveries = [
        ...inputs.flatMap(({ parts }) => parts.flatMap((part) => part.deliveries)),
        ...retries,
      ].filter((delivery) => !has(delivery, 'withheld'));
      const outputs = hops.filter(({ from }) => from === component);
      return { component, inputs, outputs, attempts: inputs.length > 0 ? deliveries : requests };
    })
    .sort((a, b) => flow.depthOf(a.component) - flow.depthOf(b.component));
}
