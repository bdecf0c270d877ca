import { neverConnected } from './start.js';
import type { Traffic } from './traffic.js';
import type { WatchPlan } from './watch.js';

/** A component that has no part in the events is most likely a worker that is talking to another broker. */
export function assertAllTookPart(
  { components, writes, messages, calledPorts }: Traffic,
  plan: WatchPlan,
): void {
  for (const [name, { usesBroker, ports, hasFinished, trouble }] of components) {
    const isCalled =
      ports.some((port) => calledPorts.includes(port)) ||
      messages.some(({ deliveries }) => deliveries[0]?.component === name);
    const mayHavePart = isCalled || writes.some(({ component }) => component === name);
    // An API with no broker of its own may rely on a relay, but then that has published.
    const isStuck =
      messages.some(({ deliveries }) => deliveries[0]?.component === name) &&
      messages.every(({ request }) => request);
    if (!usesBroker && !hasFinished && !plan.jobs.includes(name) && (!mayHavePart || isStuck))
      throw neverConnected(name, 'while it was watched', trouble, isStuck);
  }
}
