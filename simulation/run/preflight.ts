import { randomBytes } from 'node:crypto';
import { sleep, until } from '../../base/clock.js';
import { InputError } from '../../base/errors.js';
import { nearest, quoted } from '../../base/text.js';
import type { Observation } from '../../schemas/observation.js';
import { encodeBodies } from '../workload/encoding.js';
import type { EditableEvents } from '../workload/event-store.js';
import { type KeyLists, listsIn, readKeyLists, storeLinesOf } from './stores/key-lists.js';
import type { Testbed } from '../testbed/testbed.js';

const declareQuietMs = 300;
const settleTimeoutMs = 10_000;

const hex = (bytes: number): string => randomBytes(bytes).toString('hex');

/** A component counts as ready at its first consumer, while it may still be binding a second queue. So we wait for a pause in the declarations. */
async function awaitDeclarations({ system, monitor, signal }: Testbed): Promise<void> {
  let declarations = 0;
  const listen = (rows: readonly Observation[]): void => {
    declarations += rows.filter(({ kind }) => /Declared|Bound|consuming/.test(kind)).length;
  };
  const isQuiet = async (): Promise<boolean> => {
    const before = declarations;
    await sleep(declareQuietMs, signal);
    await system.flush();
    return declarations === before;
  };
  await system.flush();
  monitor.on('observations', listen);
  await until(isQuiet, { timeoutMs: 3000, signal });
  monitor.off('observations', listen);
}

export async function checkDestinations({
  broker: { inspector },
  monitor,
  workload: { events },
}: Testbed): Promise<void> {
  const advice = ' Declare it in a component, or in system.setup.';
  const [exchanges, queues] = [new Set<string>(), new Set<string>()];
  for (const { exchange, routingKey } of events) {
    if (exchange === '') queues.add(routingKey);
    else exchanges.add(exchange);
  }
  for (const exchange of exchanges) {
    if (!(await inspector.hasExchange(exchange))) {
      throw new InputError(
        `The workload goes to exchange ${quoted(exchange)}, which does not exist.${advice}`,
      );
    }
  }
  for (const queue of queues) {
    if (await inspector.hasQueue(queue)) continue;
    const hint = nearest(queue, [...monitor.ledger.topology.queues]) || advice;
    throw new InputError(`The workload goes to queue ${quoted(queue)}, which does not exist.${hint}`);
  }
}

/** A message left from an earlier run may have one of our keys. It would be taken for our event, and could hide its loss. */
async function checkForLeftovers(testbed: Testbed, keys: Iterable<string>): Promise<void> {
  const { ledger } = testbed.monitor;
  const advice = 'Clear them in system.setup.';
  let backlog: string | undefined;
  const isDrained = async (): Promise<boolean> => {
    const states = await testbed.queues.states(ledger.topology.queues);
    [backlog] = [...states].find(([, { depth, consumers }]) => depth > 0 && consumers > 0) ?? [];
    return backlog === undefined;
  };
  if (
    !testbed.system.isAttached &&
    !(await until(isDrained, { timeoutMs: settleTimeoutMs, everyMs: 100, signal: testbed.signal }))
  ) {
    throw new InputError(
      `Queue ${quoted(backlog ?? '')} still holds messages from before this run. ${advice}`,
    );
  }
  await testbed.system.flush();
  for (const key of keys) {
    if (!ledger.has(key)) continue;
    throw new InputError(
      `Messages with the workload's keys, such as ${quoted(key)}, were there before it began. ${advice}`,
    );
  }
}

/** Without `lifecycle.key`, the proxy can follow an event through a program only by its `traceparent` header, so each event gets one. */
export function addTraces({ scenario, system }: Testbed, events: EditableEvents): void {
  if (scenario.lifecycle.key !== undefined || !system.usesProxy) return;
  events.forEach(({ properties }) => (properties.headers.traceparent ??= `00-${hex(16)}-${hex(8)}-01`));
}

/** Throws if the run could not give a true answer. Returns what the application's data held before it. */
export async function preflight(testbed: Testbed): Promise<KeyLists> {
  const { lifecycle, workload } = testbed.scenario;
  const { events, keys } = testbed.workload;
  if (!testbed.system.isAttached) await awaitDeclarations(testbed);
  await testbed.topologySync.share();
  await testbed.system.awaitInstruments();
  if (workload?.to.http === undefined) {
    await checkDestinations(testbed);
    encodeBodies(events, testbed.rules.bodies, testbed.monitor.ledger.topology);
  }
  addTraces(testbed, events);
  if (keys.size > 0 && lifecycle.key !== undefined) await checkForLeftovers(testbed, keys);

  // A command that fails now is no error: the store may not exist until the first event is written to it.
  const lists = await readKeyLists(testbed);
  for (const list of listsIn(lists)) {
    const [early] = storeLinesOf(list, (key) => keys.has(key)).keys;
    if (early !== undefined) {
      throw new InputError(
        `${list.name} lists ${quoted(early)} before the workload has begun, so it could not show a loss. ` +
          'Empty the store in system.setup.',
      );
    }
  }
  return lists;
}
