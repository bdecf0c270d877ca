import type { ConnectionBreak } from '../../../ledger/fold/incarnation.js';
import { counted, seconds } from '../../../base/text.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { nodeFaults } from './node-faults.js';
import { needsNoRemedy, type Sighting, type Symptom } from './symptom.js';

const minSkewMs = 1000;

export const timesOf = (count: number): string => (count === 1 ? 'once' : `${count} times`);

/**
 * Whether the broker closed the connection or AMQP channel over an error. A close that only announces the broker's
 * shutdown counts as a broken connection instead.
 */
export const isOverAnError = (sever: ConnectionBreak): sever is ConnectionBreak & { reason: string } =>
  sever.reason !== undefined && !/broker forced connection closure|maintenance mode/.test(sever.reason);

function tallied(names: readonly string[], say: (name: string, count: number) => string): Sighting[] {
  return [...new Set(names)].map((at) => {
    const count = names.filter((name) => name === at).length;
    return { at, count, evidence: say(at, count) };
  });
}

export const nodeFailure: Symptom = {
  seenAs: 'An instance went away during the run, and no fault had killed or stopped it',
  remedy: 'Read its log. Have it restarted, and run a second instance to cover the gap.',
  stagedBy: nodeFaults,
  inRun({ deaths, injections }) {
    const { context } = injections.judge;
    const unseen = [...context.ledger.incarnations.values()]
      .filter((each) => each.instance !== '' && !deaths.some(({ instance }) => instance === each.instance))
      .filter((each) => each.ending === 'crashed' || (!each.ending && !context.isAlive(each)))
      // In a system that was already running, the manifest has no record of the deaths that faults caused, so those are
      // left out here.
      .filter((each) => injections.aimedAt(each.instance, ['kill', 'killSource', 'stop']) === undefined);
    const names = [...deaths.filter(({ fault }) => fault === null), ...unseen].map(
      ({ instance }) => instance,
    );
    return tallied(names, (name, count) => `${name} went away ${timesOf(count)}.`);
  },
};

export const brokenConnection: Symptom = {
  seenAs: 'A connection or an AMQP channel broke, and its process lived on',
  remedy: 'Connect again with a back-off, consume again, and publish again what was not confirmed.',
  stagedBy: [
    'disconnect',
    'closeChannel',
    'loseAck',
    'loseConfirm',
    'blackhole',
    'restartBroker',
    ...nodeFaults,
  ],
  inRun({ context }) {
    const names = [...context.ledger.incarnations.values()].flatMap(
      ({ instance, severs, ending, lastTrafficMs }) =>
        [...severs.values()]
          .filter((sever) => !sever.isLeave && !sever.isEcho && !isOverAnError(sever))
          .filter(({ timeMs }) => !ending || lastTrafficMs > timeMs + 100)
          .map(() => instance),
    );
    return tallied(
      names,
      (name, count) => `A connection or AMQP channel of ${name} broke ${timesOf(count)}.`,
    );
  },
};

export const brokerAway: Symptom = {
  seenAs: 'EventSim itself could not reach the broker',
  remedy: 'Use durable or quorum queues, persistent messages and confirms, and clients that connect again.',
  stagedBy: ['restartBroker'],
  inRun({ finalState: { outages }, endMs }) {
    const awayMs = outages.reduce((sum, { fromMs, toMs }) => sum + Math.max(0, (toMs ?? endMs) - fromMs), 0);
    const evidence = `The broker had ${counted(outages.length, 'outage')}, of ${seconds(awayMs)} in all.`;
    return outages.length > 0 ? [{ at: 'the broker', count: outages.length, evidence }] : [];
  },
};

export const clockSkew: Symptom = {
  seenAs: "An adapter's time of day was 1 s or more from that of the run",
  remedy: 'Keep the clocks in step with NTP, and order events by sequence numbers, not by timestamps.',
  stagedBy: ['skewClock'],
  remedyIfStaged: needsNoRemedy,
  inRun: ({ finalState, context }) =>
    finalState.clocks.flatMap(([id, ...aheadMs]): Sighting[] => {
      const incarnation = context.ledger.incarnation(id);
      const [skewMs = 0] = aheadMs
        .map((ms) => ms - incarnation.corrected(0))
        .sort((a, b) => Math.abs(b) - Math.abs(a));
      const at = incarnation.instance;
      const evidence = `The clock of ${at} was ${seconds(Math.abs(skewMs))} ${skewMs > 0 ? 'ahead' : 'behind'}.`;
      return Math.abs(skewMs) >= minSkewMs && at !== workloadComponent ? [{ at, count: 1, evidence }] : [];
    }),
};
