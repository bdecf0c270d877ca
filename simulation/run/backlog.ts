import type { Testbed } from '../testbed/testbed.js';

/** A queue that holds messages. */
export interface FilledQueue {
  name: string;
  /** The broker counts a consumer on it now. */
  hasConsumer: boolean;
}

/** Asks the broker which of the known queues hold messages. It asks only about those for which `matters` is true. */
export async function filledQueues(
  { monitor, queues }: Pick<Testbed, 'monitor' | 'queues'>,
  matters: (name: string) => boolean = () => true,
): Promise<FilledQueue[]> {
  const states = await queues.states([...monitor.ledger.topology.queues].filter(matters));
  return [...states].flatMap(([name, { depth, consumers }]) =>
    depth > 0 ? { name, hasConsumer: consumers > 0 } : [],
  );
}

/**
 * Whether a message is in flight, or waits in a queue that it will leave, for a consumer or as a dead letter. A consumer
 * that is down counts only if it `willReturn`.
 */
export async function isAnythingUnderWay(
  testbed: Pick<Testbed, 'monitor' | 'queues'>,
  { willReturn }: { willReturn: boolean },
): Promise<boolean> {
  const { hasInFlight, topology } = testbed.monitor.ledger;
  if (hasInFlight) return true;
  const deadLetters = (name: string): boolean => topology.deadLetterRoute(name, '') !== undefined;
  if (!willReturn)
    return (await filledQueues(testbed)).some(({ name, hasConsumer }) => hasConsumer || deadLetters(name));
  const movesOn = (name: string): boolean => topology.consumersOf(name).length > 0 || deadLetters(name);
  return (await filledQueues(testbed, movesOn)).length > 0;
}
