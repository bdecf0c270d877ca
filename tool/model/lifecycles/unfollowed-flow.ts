import type { Flow } from '../../../ledger/fold/flow.js';
import { Flag, type Observation } from '../../../schemas/observation.js';

/**
 * Learns how components publish from one batch of one process, whichever keys its messages have. The ledger learns that
 * only from the lifecycles that it keeps, and under sampling no other partition tells it the rest.
 *
 * For example, a component collects events, and sends them all while it handles the last. The probe gives those messages
 * the key of that last event. If only that key's lifecycle showed this, the followed events would look lost.
 */
export function learnFromEveryKey(flow: Flow, rows: readonly Observation[]): void {
  const outputs = new Set<string>();
  for (const { kind, component, keys, flags, parents, routingKey } of rows) {
    if (kind !== 'sent' || keys.length === 0) continue;
    flow.senders.add(component);
    if (keys.length > 1 || flags & Flag.root) flow.batchers.add(component);
    if (flags & Flag.root) flow.tangled.add(component);
    if (parents.length === 0 || flow.tangled.has(component)) continue;
    const output = `${parents[0]}\0${routingKey}\0${keys[0]}`;
    if (outputs.has(output)) flow.tangled.add(component);
    outputs.add(output);
  }
}
