import { nowMs, until } from '../../base/clock.js';
import { plain } from '../../base/text.js';
import { causes, isLost } from '../../ledger/outcome.js';
import type { Testbed } from '../testbed/testbed.js';
import type { AwaitTurn } from '../workload/emitter.js';
import { isAnythingUnderWay } from './backlog.js';
import type { Injector } from './injection/injector.js';
import { areStored } from './stores/are-stored.js';
import type { Watch } from './watch.js';

/** Long enough for a copy to follow its original, and for a handler to publish after its ack. */
const quietMs = 60;

/**
 * With `workload.oneAtATime`, the proxy takes all that a component does for the work of the last event that it got. That is
 * true only while no two events are under way together. So the next event waits until nothing is queued or in flight, and the
 * one before it is done and stored, or lost beyond doubt. If that does not come about, the workload stops.
 */
export function oneAtATime(
  testbed: Testbed,
  watch: Watch,
  injector: Pick<Injector, 'holdsUntilMs'>,
): AwaitTurn {
  const { scenario, system, monitor, signal } = testbed;
  const { within, drain } = scenario.lifecycle;
  const { ledger } = monitor;

  /** An event that vanished without a trace may be held up somewhere, and come back beside a later one. */
  function isGone(key: string): boolean {
    const outcome = watch.judge().judgementOf(key)?.outcome;
    return outcome !== undefined && isLost(outcome) && outcome.loss.cause !== causes.unexplained;
  }

  return async ({ keys }) => {
    const startMs = nowMs();
    let isFree = false;
    async function isSettled(): Promise<boolean> {
      await system.flush();
      watch.refresh(nowMs());
      const movedAtMs = Math.max(watch.activeAtMs, system.heldUpUntilMs);
      if (nowMs() - movedAtMs < quietMs) return false;
      const isOverdue = nowMs() - Math.max(startMs, movedAtMs, injector.holdsUntilMs(movedAtMs)) >= within;
      const isOver = (key: string): boolean =>
        ledger.has(key) && (!watch.tracker.open.has(key) || (isOverdue && isGone(key)));
      isFree =
        keys.every(isOver) &&
        (isOverdue || (await areStored(keys, testbed, watch))) &&
        !(await isAnythingUnderWay(testbed, { willReturn: true }));
      return isFree || isOverdue;
    }
    await until(isSettled, { timeoutMs: within + drain, everyMs: 15, signal });
    return isFree ? undefined : 'it sends one event at a time, and the last one did not come to rest';
  };
}

/** Returns what lists the components that got a message of no event. Nothing can tell what such a one sent for which. */
export function trackKeylessDeliveries({ monitor }: Pick<Testbed, 'monitor'>): () => string[] {
  const receivers = new Set<string>();
  monitor.on('observations', (rows) => {
    for (const { kind, keys, component } of rows)
      if (kind === 'received' && keys.length === 0) receivers.add(component);
  });
  return () =>
    [...receivers].map(
      (name) =>
        `${plain(name)} got messages that no event had caused, so events can't be followed one at a time.`,
    );
}
