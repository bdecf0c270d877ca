import { autoAckEnds } from './auto-ack-ends.js';
import type { Check, Doubt, Evidence } from './check.js';
import { cutOffSources } from './cut-off-sources.js';
import { faultedDependencies } from './faulted-dependencies.js';
import { ineffectiveFaults } from './ineffective-faults.js';
import { keyGaps } from './key-gaps.js';
import { keylessSideQueues } from './keyless-side-queues.js';
import { noTraffic } from './no-traffic.js';
import { notAtRest } from './not-at-rest.js';
import { refusedEvents } from './refused-events.js';
import { repeatedKeys } from './repeated-keys.js';
import { runProblems } from './run-problems.js';
import { stillRefusing } from './still-refusing.js';
import { uncheckedStores } from './unchecked-stores.js';
import { uncomparedOutputs } from './uncompared-outputs.js';
import { unlistedEvents } from './unlisted-events.js';
import { unobservedSources } from './unobserved-sources.js';
import { unreadQueues } from './unread-queues.js';
import { unreadWrites } from './unread-writes.js';
import { unseenOrder } from './unseen-order.js';

/** Every check that a run must clear before it can pass. The report lists their doubts in this order. */
const checks: readonly Check[] = [
  runProblems,
  unreadWrites,
  uncheckedStores,
  keyGaps,
  noTraffic,
  repeatedKeys,
  ineffectiveFaults,
  unseenOrder,
  uncomparedOutputs,
  refusedEvents,
  stillRefusing,
  cutOffSources,
  unlistedEvents,
  unobservedSources,
  autoAckEnds,
  unreadQueues,
  faultedDependencies,
  keylessSideQueues,
  notAtRest,
];

export const runChecks = (evidence: Evidence): Doubt[] => checks.flatMap((check) => check(evidence));
