import type { LifecycleRules, SystemState } from '../../../ledger/context/judging-context.js';
import { nowMs, sleep, wallMs } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import { plain, quoted } from '../../../base/text.js';
import { encode } from '../../../schemas/codec.js';
import type { Scenario } from '../../scenario/scenario.js';
import { leaseMs, type Monitor, renewEveryMs } from '../monitor/monitor.js';

/** For every adapter to answer, and for the traffic to show which components are its sources. */
const settleMs = 1000;
/** An adapter that has just lost the broker may take this long to try again. */
const patienceMs = 4000;
/** An adapter's time, put on our clock, may be late by a batch's time in transit. */
export const clockSlackMs = 250;

/** A run's stay with the adapters of a system that is already running. They go back to their own rules when it ends. */
export class LiveAttachment {
  readonly baselines = new Map<string, number>();
  readonly scope: Pick<SystemState, 'followedMs' | 'settledMs'> = {};
  readonly #monitor: Monitor;
  readonly #id: string;
  readonly #refusals = new Set<string>();
  #renewal: NodeJS.Timeout | undefined;

  /** Made before the monitor opens. */
  constructor(monitor: Monitor, runId: string) {
    const { ledger } = monitor;
    this.#monitor = monitor;
    this.#id = `attach@${runId}`;
    const isFollowed = (id: string): boolean =>
      this.baselines.has(id) || (ledger.incarnations.get(id)?.instance ?? '') !== '';
    // Once we have settled, a batch from a stranger is taken too, and what went before it counts as missing.
    monitor.wants = ({ incarnation, first }) =>
      first === 0 || isFollowed(incarnation) || this.scope.settledMs !== undefined;
    monitor.replyListeners.add(({ command, instance, incarnation, refusal, observed }) => {
      if (command !== this.#id) return;
      if (refusal !== null) this.#refusals.add(`${instance}: ${refusal}`);
      if (refusal !== null || isFollowed(incarnation) || this.scope.settledMs !== undefined) return;
      this.baselines.set(incarnation, observed);
      this.scope.followedMs = nowMs() + clockSlackMs;
      Object.assign(ledger.incarnation(incarnation), { instance }).watchFrom(observed);
    });
  }

  /** Throws unless every component that the scenario names has been heard. */
  async begin(scenario: Scenario, rules: LifecycleRules, signal: AbortSignal): Promise<void> {
    const monitor = this.#monitor;
    const command = {
      ...monitor.scope,
      id: this.#id,
      leaseMs,
      rules: encode('Rules', { ...monitor.scope, ...rules }),
    };
    const attach = (): void => monitor.command('AttachCommand', { ...command, issuedAtMs: wallMs() });
    attach();
    this.#renewal = setInterval(attach, renewEveryMs);
    monitor.heartbeatListeners.add(
      (_heartbeat, isNew) => isNew && this.scope.settledMs !== undefined && attach(),
    );

    const deadlineMs = nowMs() + patienceMs;
    for (let problem: string | undefined = ''; problem !== undefined;) {
      if (nowMs() > deadlineMs) throw new InputError(problem);
      const known = this.baselines.size;
      await sleep(settleMs, signal);
      problem = this.#problemWith(scenario);
      // The last to answer needs its time to settle too.
      if (problem === undefined && known > 0 && this.baselines.size > known) await sleep(settleMs, signal);
    }
    this.scope.settledMs = nowMs();
    this.scope.followedMs &&= Math.min(this.scope.followedMs, this.scope.settledMs);
  }

  end(): void {
    clearInterval(this.#renewal);
    this.#monitor.command('HealCommand', { ...this.#monitor.scope, id: this.#id });
  }

  #problemWith(scenario: Scenario): string | undefined {
    const { registry, scope } = this.#monitor;
    if (this.#refusals.size > 0)
      return `An adapter refused the run. ${plain([...this.#refusals].slice(0, 3).join('; '))}.`;
    if (registry.components.length === 0) {
      return (
        `No adapter of the system ${quoted(scope.system)}, version ${quoted(scope.systemVersion)}, answers on this broker. ` +
        "Check the programs' EVENTSIM_SYSTEM, or list them under system.components to have them started."
      );
    }
    try {
      scenario.checkNames(registry.components);
      return undefined;
    } catch (error) {
      return `${messageOf(error)}\nThe components that are running are ${plain(registry.components.sort().join(', '))}.`;
    }
  }
}

/** Joins each process where it is: what it observed before we came is not missing. Called before the monitor opens. */
export function eavesdrop(monitor: Monitor): void {
  const join = (id: string, instance: string, baseline: number): true => {
    const incarnation = monitor.ledger.incarnation(id);
    if (incarnation.instance === '') Object.assign(incarnation, { instance }).watchFrom(baseline);
    return true;
  };
  monitor.wants = ({ incarnation, instance, first }) => join(incarnation, instance, first);
  monitor.heartbeatListeners.add(({ incarnation, instance, observed }) =>
    join(incarnation, instance, observed),
  );
}
