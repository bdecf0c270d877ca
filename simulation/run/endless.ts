import { once } from 'node:events';
import { nowMs } from '../../base/clock.js';
import { InputError } from '../../base/errors.js';
import { encodeBodies } from '../workload/encoding.js';
import { eventsOf } from '../workload/events.js';
import { emitterOn } from './experiment.js';
import { Injector } from './injection/injector.js';
import type { RunObserver } from './run-observer.js';
import { addTraces, preflight } from './preflight.js';
import { Sampler } from './sampler.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Mode } from '../testbed/testbed-options.js';
import { clockSlackMs } from '../testbed/systems/live-attachment.js';
import type { Watch } from './watch.js';

/** For the traffic to show which components are its sources. */
const settleMs = 2000;
const maxEventsAtOnce = 100_000;

/** A file is sent once, and a template for ever. */
async function feed(testbed: Testbed): Promise<void> {
  const { scenario, rules, monitor, signal } = testbed;
  const { workload } = scenario;
  if (!workload) return;
  const emitter = await emitterOn(testbed);
  const count = Math.min(maxEventsAtOnce, Math.ceil(workload.rate * 5));
  for (let { events } = testbed; ;) {
    const shortfall = await emitter.emit(events, workload.rate, signal);
    if (shortfall) throw new InputError(shortfall);
    if (workload.template === undefined) return;
    events = eventsOf({ ...workload, count }, scenario, testbed.takeEventNumbers(count));
    if (workload.to.http === undefined) encodeBodies(events, rules.bodies, monitor.ledger.topology);
    addTraces(testbed, events);
  }
}

/** Keeps a system going, with no recording and no verdict, until the testbed's signal is aborted. */
export async function goOn(
  mode: Mode,
  testbed: Testbed,
  watch: Watch,
  onError: (error: unknown) => void,
  observer: RunObserver | undefined,
): Promise<void> {
  const { monitor, signal, fleet } = testbed;
  Object.assign(watch.scope, testbed.visit?.scope);
  if (mode === 'listening')
    Object.assign(watch.scope, {
      settledMs: nowMs() + settleMs,
      followedMs: nowMs() + clockSlackMs,
      adaptersUseOwnRules: true,
    });
  else await preflight(testbed, testbed.events);
  const sampler = new Sampler(testbed, watch);
  const injector = new Injector(testbed, sampler, undefined, onError);
  sampler.listeners.add(({ timeMs }) => {
    watch.retire(timeMs);
    for (const id of monitor.registry.forget(2 * watch.memoryMs, timeMs))
      if (!testbed.fleet.workers.some(({ isPaused }) => isPaused)) monitor.ledger.incarnations.delete(id);
  });
  try {
    await injector.prepare();
    observer?.began({ mode, testbed, watch, sampler, injector });
    fleet.begin();
    injector.begin();
    await feed(testbed);
    if (!signal.aborted) await once(signal, 'abort');
  } finally {
    sampler.stop();
    await injector.heal();
  }
}
