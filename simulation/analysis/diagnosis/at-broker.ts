import { causes } from '../../../ledger/outcome.js';
import { isOverAnError, timesOf } from './in-processes.js';
import { hopName } from './hop-name.js';
import { type Advice, type Facts, type Sighting, type Symptom } from './symptom.js';

const adviceOnCloses: [reason: RegExp, Required<Advice>][] = [
  [
    /no exchange/,
    {
      remedy: 'Declare the exchange before publishing to it, or correct its name.',
      causes: ['endpoint address change'],
    },
  ],
  [
    /no queue/,
    {
      remedy: 'Declare the queue on each connect, before it is bound or consumed, or correct its name.',
      causes: ['endpoint address change'],
    },
  ],
  [
    /unknown delivery tag/,
    {
      remedy: 'Settle each delivery once, on the AMQP channel that it came by, and never under auto-ack.',
      causes: ['state mismatch'],
    },
  ],
  [
    /delivery acknowledgement/,
    {
      remedy: "Ack sooner, lower the prefetch, or raise the broker's consumer_timeout.",
      causes: ['inaccessible consumer'],
    },
  ],
  [
    /missed heartbeats/,
    {
      remedy:
        'Keep long work off the thread that serves the connection, or ask for a longer heartbeat timeout.',
      causes: ['inaccessible consumer', 'unreachability'],
    },
  ],
];

/**
 * Counts the broker's closes by instance and reason. Reasons that differ only in a delivery tag, a channel number or a
 * size count as one.
 */
function closesIn({ injections }: Facts): { at: string; reason: string; count: number }[] {
  const groups = new Map<string, { at: string; reason: string; count: number }>();
  for (const { instance: at, severs } of injections.judge.context.ledger.incarnations.values()) {
    for (const { reason } of [...severs.values()].filter(isOverAnError).filter(({ isEcho }) => !isEcho)) {
      const name = `${at} ${reason.replace(/(tag|channel|size) \d+/g, '')}`;
      const group = groups.get(name) ?? { at, reason, count: 0 };
      groups.set(name, { ...group, count: group.count + 1 });
    }
  }
  return [...groups.values()];
}

export const closedByBroker: Symptom = {
  seenAs: 'The broker closed a connection or an AMQP channel over an error, or over missed heartbeats',
  remedy: "Mend what the broker's reason names. After a close, open a new AMQP channel and consume again.",
  inRun: (facts) =>
    closesIn(facts).map(({ at, reason, count }): Sighting => {
      const [, advice = { causes: [] }] = adviceOnCloses.find(([sign]) => sign.test(reason)) ?? [];
      return { at, count, evidence: `${at} was cut off ${timesOf(count)}, when ${reason}.`, ...advice };
    }),
};

export const failedConnection: Symptom = {
  seenAs: 'A client tried to connect, and the proxy or the broker turned it away',
  remedy: 'Mend what the reason names. Until then, the component takes no part through that connection.',
  inRun: ({ arrivals }) =>
    [...arrivals.connectFailures].flatMap(([at, reasons]) =>
      [...reasons].map((reason) => ({ at, count: 1, evidence: `${at} tried to connect, but ${reason}.` })),
    ),
};

/**
 * Advice on losses that follow from the broker's settings. The ledger has found their cause already, and the loss's
 * `detail` names the queue and the exchange.
 */
const bySettings = new Map<string, Required<Advice> & { fate: string }>([
  [
    causes.expired,
    {
      fate: 'left to expire',
      remedy: 'Raise the TTL, consume faster, or have a component read what is dead-lettered.',
      causes: ['overloaded channel', 'inaccessible consumer'],
    },
  ],
  [
    causes.queueExpired,
    {
      fate: 'deleted with their queue',
      remedy: 'Drop x-expires, or declare the queue again with each publish, so that it stays in use.',
      causes: ['endpoint address change'],
    },
  ],
  [
    causes.queueDeleted,
    {
      fate: 'deleted with their queue, or sent after it',
      remedy: 'Delete a queue only when it is empty and nothing sends to it any more.',
      causes: ['endpoint address change'],
    },
  ],
  [
    causes.noDeadLetterExchange,
    {
      fate: 'dead-lettered to nowhere',
      remedy: 'Declare the dead-letter exchange, and bind a queue to it.',
      causes: ['endpoint address change'],
    },
  ],
  [
    causes.alternate,
    {
      fate: 'sent to the alternate exchange',
      remedy: 'Check the routing key against the bindings.',
      causes: ['unmatchable filter'],
    },
  ],
  [
    causes.skippedOffset,
    {
      fate: 'skipped',
      remedy: 'Store the offset of the last event handled, and read on from there after a restart.',
      causes: ['outdated subscription'],
    },
  ],
]);

export const isBySettings = (cause = ''): boolean => bySettings.has(cause);

export const lostBySettings: Symptom = {
  seenAs:
    'A message was lost to a TTL, a removed queue, a missing dead-letter exchange, an alternate exchange or a stream offset',
  remedy: 'Change the setting that the evidence names.',
  inLifecycle({ loss }) {
    const advice = loss && bySettings.get(loss.cause);
    if (!advice) return [];
    const at = hopName(loss.from, loss.to);
    return [{ at, lead: `Events stop at the broker, after ${loss.from}`, detail: loss.detail, ...advice }];
  },
};
