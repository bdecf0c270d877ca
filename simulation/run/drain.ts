import { assumeAnswered, Survey } from '../../ledger/survey.js';
import { nowMs, until } from '../../runtime/clock.js';
import { readEffects } from './effects.js';
import type { Injector } from './injector.js';
import type { Testbed } from './testbed.js';
import type { Watch } from './watch.js';

/** Long enough for a batch of observations to arrive, and for a duplicate to follow its original. */
const quietMs = 300;
const ownTrafficQuietMs = 2000;

/**
 * Waits until every lifecycle has succeeded and nothing is on its way, or else until nothing has happened for
 * `within`: only then is an absence evidence. `drain` bounds the wait for a system that never comes to rest.
 */
export async function drain(
  testbed: Testbed,
  watch: Watch,
  trafficEndMs: number,
  injector: Pick<Injector, 'changedAtMs' | 'holdsUntilMs'>,
  cutShort?: AbortSignal,
): Promise<void> {
  const { fleet, monitor, rules, signal } = testbed;
  const { lifecycle } = testbed.scenario;
  const { ledger } = monitor;

  async function backlog(): Promise<{ isQueued: boolean; isWaiting: boolean }> {
    const survey = new Survey(ledger, rules, { answers: assumeAnswered([]) });
    const isRead = (name: string): boolean => ledger.topology.consumersOf(name).length > 0;
    const names = [...ledger.topology.queues].filter((name) => isRead(name) || survey.isWaitingRoom(name));
    const filled = [...(await testbed.queueStates(names))].filter(([, { depth }]) => depth > 0);
    return {
      isQueued: filled.some(([, { consumers }]) => consumers > 0),
      isWaiting: filled.some(([name]) => !isRead(name)),
    };
  }

  const store = { size: 0, grewAtMs: 0 };

  /** A store that is still filling is a sign of life, like any observation. */
  async function isAllStored(): Promise<boolean> {
    if (lifecycle.effects === undefined) return true;
    const effects = await readEffects(lifecycle.effects, testbed.shell);
    if (!('keys' in effects)) return false;
    const size = [...watch.done].filter((key) => effects.keys.has(key)).length;
    if (size > store.size && store.size > 0) store.grewAtMs = nowMs();
    store.size = size;
    return [...watch.done].every((key) => effects.keys.has(key) || watch.filtered.has(key));
  }

  /** What goes where we know of no queue may be on its way back, through a retry queue. */
  const sendsOffTheMap = (component: string): boolean =>
    !testbed.knowsBindings &&
    [...(ledger.flow.exchanges.get(component) ?? [])].some(
      (exchange) => !ledger.topology.hasQueuesBehind(exchange),
    );

  /** A sink that acks on receipt may have any amount of work before it, and only the store or the clock can tell. */
  const mayBeBehind = (): boolean =>
    lifecycle.effects === undefined &&
    rules.endsAt
      .flat()
      .some(
        ({ component }) =>
          rules.earlyAckers.includes(component) ||
          ledger.flow.blindAckers.has(component) ||
          sendsOffTheMap(component),
      );

  async function isAtRest(): Promise<boolean> {
    if (cutShort?.aborted) return true;
    watch.refresh(nowMs());
    const changedAtMs = Math.max(
      trafficEndMs,
      watch.activeAtMs,
      injector.changedAtMs,
      monitor.outages.at(-1)?.toMs ?? 0,
      ...fleet.workers.map((worker) => worker.changedAtMs),
    );
    const silenceMs = nowMs() - changedAtMs;
    if (!monitor.isUp || fleet.isRecovering || silenceMs < quietMs) return false;
    const isHeld = watch.open > 0 && nowMs() < injector.holdsUntilMs(changedAtMs) + quietMs;
    if (isHeld) return false;
    const isStored = await isAllStored();
    const isGrowing = !isStored && nowMs() - store.grewAtMs < lifecycle.within;
    if (silenceMs >= lifecycle.within && !isGrowing) return watch.open === 0 || !(await backlog()).isWaiting;
    // A system with traffic of its own is never idle, and we can wait only for the events that we judge.
    if (
      watch.scope.cutoffMs !== undefined &&
      watch.open === 0 &&
      isStored &&
      !mayBeBehind() &&
      silenceMs >= ownTrafficQuietMs
    )
      return true;
    const isWorking = [...ledger.incarnations.values()].some(
      ({ ending, inFlight }) => !ending && inFlight > 0,
    );
    if (watch.open > 0 || isWorking || !isStored || mayBeBehind()) return false;
    const { isQueued, isWaiting } = await backlog();
    return !isQueued && !isWaiting;
  }

  const timeoutMs =
    Math.max(trafficEndMs, injector.changedAtMs) + lifecycle.within + lifecycle.drain - nowMs();
  await until(isAtRest, { timeoutMs, everyMs: lifecycle.effects === undefined ? 100 : 250, signal });
}
