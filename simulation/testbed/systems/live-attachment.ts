import { nowMs, sleep, wallMs } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import { plain, quoted } from '../../../base/text.js';
import type { LifecycleRules } from '../../../ledger/context/judging-context.js';
import { clockSlackMs } from '../../../ledger/tracker/live-judge.js';
import { encode } from '../../../schemas/codec.js';
import type { Scenario } from '../../scenario/scenario.js';
import { type CommandSender, leaseMs, renewEveryMs } from '../monitor/command-sender.js';
import type { Monitor } from '../monitor/monitor.js';
import type { JoinPoint } from './system-under-test.js';

/** Long enough for every adapter to answer, and for the traffic to show which components are its sources. */
const settleMs = 1000;
/** An adapter that has just lost the broker may take this long to reconnect and answer. */
const answerTimeoutMs = 4000;

/**
 * Lends the scenario's lifecycle rules to the adapters of a system that is already running. Each adapter answers with
 * how many observations it has made so far, and the run follows it from there. The rules are leased, so the adapters go
 * back to their own even if the run is killed.
 */
export class LiveAttachment {
  readonly #monitor: Monitor;
  readonly #commands: CommandSender;
  readonly #id: string;
  readonly #baselines = new Map<string, number>();
  readonly #refusals = new Set<string>();
  /** From when every adapter that answered is followed. */
  #followedMs: number | undefined;
  /** When the run stopped waiting for more adapters to answer. */
  #settledMs: number | undefined;
  #renewal: NodeJS.Timeout | undefined;

  /** Make it before the run's connection opens, or the monitor would take batches from before the attachment. */
  constructor(monitor: Monitor, commands: CommandSender, runId: string) {
    const { ledger } = monitor;
    this.#monitor = monitor;
    this.#commands = commands;
    this.#id = `attach@${runId}`;
    const isFollowed = (id: string): boolean =>
      this.#baselines.has(id) || (ledger.incarnations.get(id)?.instance ?? '') !== '';
    // After settling, a batch from a process that never answered is taken too. Its earlier observations count as missing.
    monitor.filterBatches(
      ({ incarnation, first }) => first === 0 || isFollowed(incarnation) || this.#settledMs !== undefined,
    );
    monitor.on('reply', ({ command, instance, incarnation, refusal, observed }) => {
      if (command !== this.#id) return;
      if (refusal !== null) this.#refusals.add(`${instance}: ${refusal}`);
      if (refusal !== null || isFollowed(incarnation) || this.#settledMs !== undefined) return;
      this.#baselines.set(incarnation, observed);
      this.#followedMs = nowMs() + clockSlackMs;
      Object.assign(ledger.incarnation(incarnation), { instance }).watchFrom(observed);
    });
  }

  get joinPoint(): JoinPoint {
    return { baselines: [...this.#baselines], followedMs: this.#followedMs, settledMs: this.#settledMs };
  }

  /** Throws unless every component that the scenario names has been heard. */
  async begin(scenario: Scenario, rules: LifecycleRules, signal: AbortSignal): Promise<void> {
    const { scope } = this.#monitor;
    const command = { ...scope, id: this.#id, leaseMs, rules: encode('Rules', { ...scope, ...rules }) };
    const attach = (): void => this.#commands.send('AttachCommand', { ...command, issuedAtMs: wallMs() });
    attach();
    this.#renewal = setInterval(attach, renewEveryMs);
    this.#monitor.on('heartbeat', (_heartbeat, isNew) => {
      if (isNew && this.#settledMs !== undefined) attach();
    });

    const deadlineMs = nowMs() + answerTimeoutMs;
    for (let problem: string | undefined = ''; problem !== undefined;) {
      if (nowMs() > deadlineMs) throw new InputError(problem);
      const known = this.#baselines.size;
      await sleep(settleMs, signal);
      problem = this.#problemWith(scenario);
      // More adapters answered during that wait. Wait once more, so that they too are followed for a full `settleMs`.
      if (problem === undefined && known > 0 && this.#baselines.size > known) await sleep(settleMs, signal);
    }
    this.#settledMs = nowMs();
    this.#followedMs &&= Math.min(this.#followedMs, this.#settledMs);
  }

  end(): void {
    clearInterval(this.#renewal);
    this.#commands.send('HealCommand', { ...this.#monitor.scope, id: this.#id });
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

/**
 * Follows each process from the first batch or heartbeat that is heard of it, without sending it anything. What it
 * observed before that does not count as missing. Call it before the run's connection opens.
 */
export function joinWithoutAttaching(monitor: Monitor): void {
  const join = (id: string, instance: string, baseline: number): true => {
    const incarnation = monitor.ledger.incarnation(id);
    if (incarnation.instance === '') Object.assign(incarnation, { instance }).watchFrom(baseline);
    return true;
  };
  monitor.filterBatches(({ incarnation, instance, first }) => join(incarnation, instance, first));
  monitor.on('heartbeat', ({ incarnation, instance, observed }) => join(incarnation, instance, observed));
}
