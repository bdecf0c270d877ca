import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { nowMs, sleep, until } from '../../../../base/clock.js';
import { jsonOf } from '../../../../schemas/model/values.js';
import type { DetectedSituation } from '../../event.js';
import type { Failure } from './attempt.js';
import type { Target } from './targets.js';

type CallResult = 'succeeded' | 'failed' | 'dropped';

interface Call {
  situation: DetectedSituation;
  /** Calls with the same key are made one after another, so that an end never overtakes its begin. */
  key: string;
  bytes: number;
}

/** The calls of one rule that are not over, in order and by id, and the keys for which one is being made. */
interface Backlog {
  calls: Map<string, Call>;
  busyKeys: Set<string>;
  bytes: number;
}

/** The limits hold for each rule, so that a dead webhook does not hold up the calls of other rules. */
const limits = { atOnce: 4, calls: 10_000, bytes: 32 * 2 ** 20 };
const pauses = { firstMs: 1000, longestMs: 60_000 };
const stopGraceMs = 5000;
const warnOfDropsEveryMs = 10_000;

const idOf = ({ id, phase }: DetectedSituation): string => `${id}-${phase}`;

/**
 * Makes the calls that the rules' actions ask for, without ever holding up detection.
 *
 * It calls nothing before `start`. While the detector replays its log, `add` is given the old situations again, and
 * `forget` the calls that were over, so only the unfinished ones are left to make.
 */
export class CallQueue {
  /** How many calls have ended in each way, under the key `RULE RESULT`. */
  readonly counts = new Map<string, number>();
  readonly #log: Pick<Logger, 'warn' | 'error'>;
  readonly #backlogs = new Map<string, Backlog>();
  readonly #stopping = new AbortController();
  readonly #running = new Set<Promise<void>>();
  /** The target of each rule. A call that is waiting goes to the one that its rule has when its turn comes. */
  targets: ReadonlyMap<string, Target>;
  #onOver: ((rule: string, id: string) => void) | undefined;
  #warnedAtMs = -Infinity;

  constructor(targets: ReadonlyMap<string, Target>, log: Pick<Logger, 'warn' | 'error'>) {
    this.targets = targets;
    this.#log = log;
    setMaxListeners(0, this.#stopping.signal);
  }

  /** The situations whose calls are not over, for a checkpoint. It has no URL or header. */
  get pending(): DetectedSituation[] {
    return [...this.#backlogs.values()].flatMap(({ calls }) =>
      [...calls.values()].map(({ situation }) => situation),
    );
  }

  pendingOf(rule: string): number {
    return this.#backlogs.get(rule)?.calls.size ?? 0;
  }

  /** Queues a call for the situation, if its rule asks for one. */
  add(situation: DetectedSituation): void {
    const { situation: rule, phase, id, key } = situation;
    if (!this.targets.get(rule)?.on.includes(phase === 'end' ? 'end' : 'begin')) return;
    const backlog = this.#backlogs.get(rule) ?? { calls: new Map(), busyKeys: new Set(), bytes: 0 };
    this.#backlogs.set(rule, backlog);
    if (backlog.calls.has(idOf(situation))) return;
    const bytes = Buffer.byteLength(jsonOf(situation));
    if (backlog.calls.size >= limits.calls || backlog.bytes + bytes > limits.bytes) {
      this.#count(rule, 'dropped');
      if (nowMs() - this.#warnedAtMs < warnOfDropsEveryMs) return;
      this.#warnedAtMs = nowMs();
      return this.#log.error(
        { rule, id },
        "too many calls are waiting, so the action's new ones are dropped",
      );
    }
    const call = { situation, key: jsonOf(key), bytes };
    backlog.calls.set(idOf(situation), call);
    backlog.bytes += bytes;
    this.#beginIfFree(backlog, call);
  }

  forget(rule: string, id: string): void {
    const backlog = this.#backlogs.get(rule);
    if (!backlog) return;
    backlog.bytes -= backlog.calls.get(id)?.bytes ?? 0;
    backlog.calls.delete(id);
  }

  /** Begins to make calls. `onOver` is told of each that has succeeded or was given up, and must not throw. */
  start(onOver: (rule: string, id: string) => void): void {
    this.#onOver = onOver;
    for (const backlog of this.#backlogs.values()) this.#fill(backlog);
  }

  /** Gives the calls a moment to finish, and then ends them. Those that it cuts short stay pending. */
  async stop(graceMs = stopGraceMs): Promise<void> {
    await until(() => this.#running.size === 0, { timeoutMs: graceMs });
    this.#stopping.abort();
    await Promise.all(this.#running);
    const calls = this.pending.length;
    if (calls > 0) this.#log.warn({ calls }, "stopping before some of the actions' calls were made");
  }

  #fill(backlog: Backlog): void {
    for (const call of backlog.calls.values()) {
      if (backlog.busyKeys.size >= limits.atOnce) return;
      this.#beginIfFree(backlog, call);
    }
  }

  #beginIfFree(backlog: Backlog, { situation, key }: Call): void {
    const { busyKeys } = backlog;
    const { signal } = this.#stopping;
    if (!this.#onOver || signal.aborted || busyKeys.size >= limits.atOnce || busyKeys.has(key)) return;
    busyKeys.add(key);
    const running = this.#make(situation).then((result) => {
      this.#running.delete(running);
      busyKeys.delete(key);
      if (!result) return;
      this.#count(situation.situation, result);
      this.forget(situation.situation, idOf(situation));
      this.#onOver?.(situation.situation, idOf(situation));
      this.#fill(backlog);
    });
    this.#running.add(running);
  }

  /** Makes one call, with its retries. Resolves to undefined if `stop` cut it short. */
  async #make(situation: DetectedSituation): Promise<CallResult | undefined> {
    const { situation: rule, id, phase } = situation;
    const { signal } = this.#stopping;
    for (let attempt = 1; !signal.aborted; attempt++) {
      const target = this.targets.get(rule);
      const failure = target
        ? await this.#try(target, situation)
        : { reason: 'its rule no longer has one', isFinal: true };
      if (!failure) return 'succeeded';
      if (signal.aborted) break;
      const details = { rule, id, phase, attempt };
      if (failure.isFinal || attempt > (target?.retries ?? 0)) {
        this.#log.error(details, `the action has failed: ${failure.reason}`);
        return 'failed';
      }
      this.#log.warn(details, `the action will be tried again: ${failure.reason}`);
      await sleep(Math.min(pauses.firstMs * 2 ** (attempt - 1), pauses.longestMs), signal).catch(() => {});
    }
    return undefined;
  }

  async #try({ attempt, timeoutMs }: Target, situation: DetectedSituation): Promise<Failure | undefined> {
    // On Node 20, AbortSignal.any would leave a reference in the long-lived signal for every call.
    const own = new AbortController();
    const abort = (): void => own.abort();
    const timer = setTimeout(abort, timeoutMs);
    this.#stopping.signal.addEventListener('abort', abort);
    const failure = await attempt(situation, own.signal);
    clearTimeout(timer);
    this.#stopping.signal.removeEventListener('abort', abort);
    return failure && own.signal.aborted
      ? { reason: `it took more than ${timeoutMs / 1000} s`, isFinal: false }
      : failure;
  }

  #count(rule: string, result: CallResult): void {
    this.counts.set(`${rule} ${result}`, (this.counts.get(`${rule} ${result}`) ?? 0) + 1);
  }
}
