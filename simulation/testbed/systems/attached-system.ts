import { nowMs, sleep } from '../../../base/clock.js';
import type { AnyFaultCommand } from '../../../schemas/fault-command.js';
import type { Heartbeat, ObservationBatch, Share } from '../../../schemas/generated.js';
import type { Observation } from '../../../schemas/observation.js';
import { Fleet } from '../fleet/fleet.js';
import { joinWithoutAttaching, LiveAttachment } from './live-attachment.js';
import type { InstrumentFailures, JoinPoint, SystemParts, SystemUnderTest } from './system-under-test.js';

/** How long a probe may take to block its process after it has reported the pause. */
const pauseSlackMs = 120;

/** A system that is already running. The run starts none of it, and reaches it only through its adapters. */
export class AttachedSystem implements SystemUnderTest {
  readonly isAttached = true;
  readonly idSuffix: string;
  readonly fleet = new Fleet([]);
  readonly heldUpUntilMs = 0;
  readonly toolUrl = undefined;
  readonly #parts: SystemParts;
  readonly #attachment: LiveAttachment | undefined;
  /** For each instance whose probe is blocking its process, when that ends. */
  readonly #pausedUntilMs = new Map<string, number>();

  /** With `isListening`, the adapters keep their own lifecycle rules, and are not told of the run. */
  constructor(parts: SystemParts, isListening: boolean) {
    const { connection, monitor, commands } = parts;
    this.#parts = parts;
    this.idSuffix = `@${connection.runId}`;
    if (isListening) joinWithoutAttaching(monitor);
    else this.#attachment = new LiveAttachment(monitor, commands, connection.runId);
  }

  get alive(): Heartbeat[] {
    return this.#parts.monitor.registry
      .alive(nowMs())
      .filter(({ instance }) => nowMs() >= (this.#pausedUntilMs.get(instance) ?? 0));
  }

  get usesProxy(): boolean {
    return this.alive.some(({ adapter }) => adapter === 'proxy');
  }

  get joinPoint(): JoinPoint {
    return this.#attachment?.joinPoint ?? { baselines: [] };
  }

  async start(): Promise<void> {
    const { scenario, rules, shell, cleanup, signal } = this.#parts;
    const attachment = this.#attachment;
    if (!attachment) return;
    cleanup.add(() => attachment.end());
    if (scenario.system.setup !== undefined) await shell.setUp(scenario.system.setup);
    await attachment.begin(scenario, rules, signal);
  }

  flush(isClosing = false): Promise<Map<string, number>> {
    const { monitor, commands, signal } = this.#parts;
    const awaited = (): string[] =>
      [...monitor.ledger.incarnations.values()]
        .filter(({ id, instance }) => instance !== '' && !monitor.registry.isSilent(id, nowMs()))
        .map(({ id }) => id);
    return commands.flush(awaited, isClosing, signal);
  }

  /** The instances have no shared folder in which to count their hits, so each gets its share of the limit up front. */
  registerFault(command: AnyFaultCommand): AnyFaultCommand {
    return command.limit === null ? command : { ...command, shares: this.#sharesOf(command, command.limit) };
  }

  unregisterFault(): void {}

  awaitInstruments(): Promise<void> {
    return Promise.resolve();
  }

  instrumentFailures(): Promise<InstrumentFailures> {
    return Promise.resolve({ problems: [], spoiled: [] });
  }

  /**
   * Follows a `pause` that probes carry out by blocking their own process, so that those instances don't count as alive.
   * A blocked probe hears no command to heal, so the returned function can only wait until the pause is over.
   */
  followPause(faultId: string, pauseMs: number): () => Promise<void> {
    const { monitor, signal } = this.#parts;
    let untilMs = 0;
    const listen = (rows: readonly Observation[], { instance }: ObservationBatch): void => {
      if (!rows.some(({ fault }) => fault === faultId)) return;
      untilMs = nowMs() + pauseMs + pauseSlackMs;
      this.#pausedUntilMs.set(instance, untilMs);
    };
    monitor.on('observations', listen);
    return async () => {
      monitor.off('observations', listen);
      await sleep(untilMs - nowMs(), signal).catch(() => {});
    };
  }

  /** The instances that the fault can hit get equal shares. One that has had no traffic gets none, unless all are idle. */
  #sharesOf({ components, instance, queue, step }: AnyFaultCommand, limit: number): Share[] {
    const { incarnations } = this.#parts.monitor.ledger;
    const isOutgoing = step === 'publish' || step === 'confirm';
    const canBeHit = (heartbeat: Heartbeat): boolean =>
      (instance ?? heartbeat.instance) === heartbeat.instance &&
      heartbeat.components.some(
        ({ name, consumes }) =>
          (components?.includes(name) ?? true) &&
          (isOutgoing || consumes.some((read) => (queue ?? read) === read)),
      );
    const candidates = this.alive.filter(canBeHit).map(({ incarnation }) => incarnation);
    const busy = candidates.filter((id) => incarnations.get(id)?.lastTrafficMs !== -Infinity);
    return (busy.length > 0 ? busy : candidates).map((incarnation, index, { length }) => ({
      incarnation,
      limit: Math.floor(limit / length) + Number(index < limit % length),
    }));
  }
}
