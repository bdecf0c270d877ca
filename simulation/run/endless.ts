import { once } from 'node:events';
import { nowMs } from '../../base/clock.js';
import { InputError } from '../../base/errors.js';
import { clockSlackMs } from '../../ledger/tracker/live-judge.js';
import type { Testbed } from '../testbed/testbed.js';
import type { AwaitTurn } from '../workload/emitter.js';
import { encodeBodies } from '../workload/encoding.js';
import type { EventSequence } from '../workload/event-store.js';
import { Injector } from './injection/injector.js';
import { oneAtATime } from './one-at-a-time.js';
import { addTraces, preflight } from './preflight.js';
import type { RunContext } from './run-observer.js';
import { Sampler } from './sampler.js';
import { openEmitter } from './traffic.js';

/** Long enough for the traffic to show which components are its sources. */
const settleMs = 2000;
const maxEventsAtOnce = 100_000;

/** Sends a workload from a file once, and a workload from a template or samples for ever, some five seconds' worth at a time. */
async function sendWorkload(testbed: Testbed, awaitTurn: AwaitTurn): Promise<void> {
  const { scenario, rules, workload, monitor, signal } = testbed;
  const spec = scenario.workload;
  if (!spec) return;
  const emitter = await openEmitter(testbed);
  if (spec.oneAtATime) emitter.awaitTurn = awaitTurn;
  const count = Math.min(maxEventsAtOnce, Math.ceil(spec.rate * 5));
  for (let events: EventSequence = workload.events; ;) {
    const shortfall = await emitter.emit(events, spec.rate, signal);
    if (shortfall) throw new InputError(shortfall);
    if (spec.file !== undefined) return;
    const more = workload.makeMore({ ...spec, count });
    if (spec.to.http === undefined) encodeBodies(more, rules.bodies, monitor.ledger.topology);
    addTraces(testbed, more);
    events = more;
  }
}

/** Keeps a system going, with no recording and no verdict, until the testbed's signal is aborted. */
export async function keepGoing({
  mode,
  scenario,
  testbed,
  watch,
  observer,
  onError,
}: RunContext): Promise<void> {
  const { monitor, signal } = testbed;
  const { fleet } = testbed.system;
  if (mode === 'listening')
    Object.assign(watch.scope, {
      settledMs: nowMs() + settleMs,
      followedMs: nowMs() + clockSlackMs,
      adaptersUseOwnRules: true,
    });
  else await preflight(testbed);
  const sampler = new Sampler(testbed, watch);
  const injector = new Injector({ testbed, faults: scenario.faults, keys: undefined, sampler, onError });
  // With no end to the run, old lifecycles and long-dead processes must be forgotten, or memory would grow for ever.
  sampler.on('sample', ({ timeMs }) => {
    watch.retire(timeMs);
    for (const id of monitor.registry.forget(2 * watch.memoryMs, timeMs))
      if (!fleet.workers.some(({ isPaused }) => isPaused))
        watch.closingTracker?.forgetIncarnation(id, timeMs - 2 * watch.memoryMs);
  });
  try {
    await injector.prepare();
    observer?.began({ mode, scenario, testbed, watch, sampler, injector });
    fleet.begin();
    injector.begin();
    await sendWorkload(testbed, oneAtATime(testbed, watch, injector));
    if (!signal.aborted) await once(signal, 'abort');
  } finally {
    sampler.stop();
    await injector.heal();
  }
}
