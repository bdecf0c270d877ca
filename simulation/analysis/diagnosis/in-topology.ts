import { quoted } from '../../../base/text.js';
import { type DeadLetterCycle, deadLetterCycles, exchangeCycles } from '../../../rabbitmq/model/cycles.js';
import type { Topology } from '../../../rabbitmq/model/topology.js';
import type { Symptom } from './symptom.js';

const consequences = {
  drops:
    'RabbitMQ silently drops a message that goes all the way round by expiring or overflowing, with no rejection on the way.',
  spins: 'Nothing in it makes a message wait, so one that is rejected comes straight back, again and again.',
};

const evidenceOf = ({ kind, queues }: DeadLetterCycle): string =>
  `The queues' dead-letter routes form a cycle: ${[...queues, ...queues.slice(0, 1)].map(quoted).join(' → ')}. ${consequences[kind]}`;

export const notesOnExchangeCycles = (topology: Topology): string[] =>
  exchangeCycles(topology).map(
    (exchanges) =>
      `Routes between exchanges form a cycle through ${exchanges.map(quoted).join(', ')}. RabbitMQ takes a message through each exchange once, so none goes round or is doubled.`,
  );

/** A sentence for each cycle in the topology. It needs no traffic, so a run can say them before it sends any. */
export const cyclesInWords = (topology: Topology): string[] => [
  ...deadLetterCycles(topology).map(evidenceOf),
  ...notesOnExchangeCycles(topology),
];

export const deadLetterCycle: Symptom = {
  seenAs:
    'The declared dead-letter routes lead back to a queue, and not as a retry loop, whether or not a message took them',
  remedy:
    'Dead-letter into a queue that parks the message. To retry, reject it into a queue with a TTL, from one that has no TTL or length limit.',
  inRun: ({ context }) =>
    deadLetterCycles(context.ledger.topology).map((cycle) => ({
      at: cycle.queues.join(', '),
      count: 1,
      evidence: evidenceOf(cycle),
    })),
};
