import type { Ledger } from '../../ledger/ledger.js';
import type { Inspector } from '../../runtime/inspector.js';
import type { QueueState } from '../../schemas/topology.js';

const maxQueuesInspected = 2000;

/** Its owner is alive, and can be behind only if it has its hands full. */
function exclusiveState(queue: string, { incarnations, topology }: Ledger): QueueState {
  const owners = [...incarnations.values()].filter(
    ({ ending, components }) => !ending && topology.consumersOf(queue).some((owner) => components.has(owner)),
  );
  return { exists: true, consumers: 1, depth: Number(owners.some(({ inFlight }) => inFlight > 0)) };
}

/** A queue that can't be asked about is left out, and so may hold anything. */
export async function queueStates(
  names: Iterable<string>,
  inspector: Inspector,
  ledger: Ledger,
  signal: AbortSignal,
): Promise<Map<string, QueueState>> {
  const states = new Map<string, QueueState>();
  for (const name of [...names].slice(0, maxQueuesInspected)) {
    const state = await inspector.queue(name).catch(() => undefined);
    signal.throwIfAborted();
    if (state) states.set(name, state === 'exclusive' ? exclusiveState(name, ledger) : state);
  }
  return states;
}
