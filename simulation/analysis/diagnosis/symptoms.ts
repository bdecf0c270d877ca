import { closedByBroker, failedConnection, lostBySettings } from './at-broker.js';
import { classicQueueLost, consumerNotBack, unconfirmedPublish } from './in-cluster.js';
import { cycle, earlyAck, poison, rejected, stuckJoin, swallowed } from './in-handling.js';
import { brokenConnection, brokerAway, clockSkew, nodeFailure } from './in-processes.js';
import {
  altered,
  differentOutput,
  doubledEffect,
  duplicates,
  foreignMessages,
  invalidResult,
  outOfOrder,
} from './in-results.js';
import {
  doubledConsumers,
  missingQueue,
  overflow,
  refusal,
  rerouted,
  unroutable,
  vanished,
} from './in-routing.js';
import { ackBeforeCommit, dualWrite, swallowedError } from './in-stores.js';
import { held, noConsumer, notConsuming, slowChannel, starved } from './in-timing.js';
import { deadLetterCycle } from './in-topology.js';
import type { Symptom } from './symptom.js';

/**
 * Every symptom, by the name that a finding gives it. The report lists findings in this order, so symptoms that lose
 * events come before those that tend to follow from them.
 */
export const symptoms = {
  'closed by the broker': closedByBroker,
  'failed connection': failedConnection,
  'dual write': dualWrite,
  'error swallowed and acked': swallowedError,
  'ack before commit': ackBeforeCommit,
  'classic queue on a failed node': classicQueueLost,
  'unconfirmed publish': unconfirmedPublish,
  'consumer did not come back': consumerNotBack,
  'early ack': earlyAck,
  cycle,
  'poison message': poison,
  'lost by a setting': lostBySettings,
  'overflowing queue': overflow,
  'missing queue': missingQueue,
  'unroutable messages': unroutable,
  'altered messages': altered,
  'rerouted messages': rerouted,
  'vanished messages': vanished,
  'doubled consumers': doubledConsumers,
  'swallowed events': swallowed,
  'held events': held,
  'rejected events': rejected,
  'refused publishes': refusal,
  'invalid results': invalidResult,
  'doubled effects': doubledEffect,
  'different outputs': differentOutput,
  'no consumer': noConsumer,
  'not consuming': notConsuming,
  'stuck join': stuckJoin,
  'starved consumer': starved,
  duplicates,
  'dead-letter cycle': deadLetterCycle,
  'broker away': brokerAway,
  'node failure': nodeFailure,
  'broken connection': brokenConnection,
  'clock skew': clockSkew,
  'out of order': outOfOrder,
  'slow channel': slowChannel,
  'foreign messages': foreignMessages,
} satisfies Record<string, Symptom>;

export type SymptomName = keyof typeof symptoms;
