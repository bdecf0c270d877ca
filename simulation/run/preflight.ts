import { randomBytes } from 'node:crypto';
import { sleep, until } from '../../base/clock.js';
import { InputError } from '../../base/errors.js';
import { nearest, quoted } from '../../base/text.js';
import { encodeBodies } from '../workload/encoding.js';
import type { WorkloadEvent } from '../workload/events.js';
import { type KeyLists, listsIn, readKeyLists, storeLinesOf } from './stores/key-lists.js';
import type { Testbed } from '../testbed/testbed.js';

const declareQuietMs = 300;
const settleTimeoutMs = 10_000;

const hex = (bytes: number): string => randomBytes(bytes).toString('hex');

/** A component is ready at its first consumer, and may still be binding its second queue. */
async function awaitDeclarations(testbed: Testbed): Promise<void> {
  let declarations = 0;
  const listen: Parameters<typeof testbed.monitor.rowListeners.add>[0] = (rows) => {
    declarations += rows.filter(({ kind }) => /Declared|Bound|consuming/.test(kind)).length;
  };
  const isQuiet = async (): Promise<boolean> => {
    const before = declarations;
    await sleep(declareQuietMs, testbed.signal);
    await testbed.flush();
    return declarations === before;
  };
  await testbed.flush();
  testbed.monitor.rowListeners.add(listen);
  await until(isQuiet, { timeoutMs: 3000, signal: testbed.signal });
  testbed.monitor.rowListeners.delete(listen);
}

async function checkDestinations(testbed: Testbed, events: readonly WorkloadEvent[]): Promise<void> {
  const { inspector, monitor } = testbed;
  const advice = ' Declare it in a component, or in system.setup.';
  for (const exchange of new Set(events.map((event) => event.exchange))) {
    if (exchange !== '' && !(await inspector.hasExchange(exchange))) {
      throw new InputError(
        `The workload goes to exchange ${quoted(exchange)}, which does not exist.${advice}`,
      );
    }
  }
  for (const queue of new Set(events.flatMap((event) => (event.exchange === '' ? [event.routingKey] : [])))) {
    if (await inspector.hasQueue(queue)) continue;
    const hint = nearest(queue, [...monitor.ledger.topology.queues]) || advice;
    throw new InputError(`The workload goes to queue ${quoted(queue)}, which does not exist.${hint}`);
  }
}

/** A leftover with one of our keys would be taken for the event itself, and could hide its loss. */
async function checkForLeftovers(testbed: Testbed, keys: readonly string[]): Promise<void> {
  const { ledger } = testbed.monitor;
  const advice = 'Clear them in system.setup.';
  let backlog: string | undefined;
  const isDrained = async (): Promise<boolean> => {
    const states = await testbed.queueStates(ledger.topology.queues);
    [backlog] = [...states].find(([, { depth, consumers }]) => depth > 0 && consumers > 0) ?? [];
    return backlog === undefined;
  };
  if (
    !testbed.isAttached &&
    !(await until(isDrained, { timeoutMs: settleTimeoutMs, everyMs: 100, signal: testbed.signal }))
  ) {
    throw new InputError(
      `Queue ${quoted(backlog ?? '')} still holds messages from before this run. ${advice}`,
    );
  }
  await testbed.flush();
  const seen = keys.find((key) => ledger.has(key));
  if (seen !== undefined) {
    throw new InputError(
      `Messages with the workload's keys, such as ${quoted(seen)}, were there before it began. ${advice}`,
    );
  }
}

/** With no key, a trace is all that the proxy can follow through a program. */
export function addTraces({ scenario, usesProxy }: Testbed, events: readonly WorkloadEvent[]): void {
  if (scenario.lifecycle.key !== undefined || !usesProxy) return;
  for (const { properties } of events) properties.headers.traceparent ??= `00-${hex(16)}-${hex(8)}-01`;
}

/** Throws if the run could not give a true answer. Returns what the application's data held before it. */
export async function preflight(testbed: Testbed, events: readonly WorkloadEvent[]): Promise<KeyLists> {
  const { lifecycle, workload } = testbed.scenario;
  const keys = events.flatMap((event) => event.keys);
  if (!testbed.isAttached) await awaitDeclarations(testbed);
  await testbed.shareTopology();
  if (workload?.to.http === undefined) {
    await checkDestinations(testbed, events);
    encodeBodies(events, testbed.rules.bodies, testbed.monitor.ledger.topology);
  }
  addTraces(testbed, events);
  if (keys.length > 0 && lifecycle.key !== undefined) await checkForLeftovers(testbed, keys);

  // The store may not exist until something is put in it, so a failure is no mistake yet.
  const lists = await readKeyLists(lifecycle, testbed.shell);
  for (const list of listsIn(lists)) {
    const [early] = storeLinesOf(list, (key) => testbed.workloadKeys.has(key)).keys;
    if (early !== undefined) {
      throw new InputError(
        `${list.name} lists ${quoted(early)} before the workload has begun, so it could not show a loss. ` +
          'Empty the store in system.setup.',
      );
    }
  }
  return lists;
}
