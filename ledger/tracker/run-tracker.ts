import { EventEmitter } from 'node:events';
import type { Observation } from '../../schemas/observation.js';
import { assumeAnswered, type LifecycleRules } from '../context/judging-context.js';
import type { Ledger } from '../fold/ledger.js';
import { Judge } from '../judge/judge.js';
import { emptyTally } from '../outcome.js';
import { noNorms } from '../parts/norms.js';
import { type LifecycleCounts, liveCountsOf } from './counts.js';
import { EndedKeys } from './ended-keys.js';
import { HeldKeys } from './held-keys.js';
import { type JudgedScope, LiveJudge, type LiveState } from './live-judge.js';
import { maxTransitMs, ObservationWatermarks } from './observation-watermarks.js';
import { type Emit, type OpenLifecycle, OpenLifecycles, type TrackerEvents } from './open-lifecycles.js';
import { awaitsAck, isOfRetry } from './retries.js';

/**
 * Follows the lifecycles of a run. It sorts and judges them by the same `OpenLifecycles` as a `LifecycleTracker`, and
 * gives the figures that one with no limits would. It closes none, since any of them may move again before the verdict.
 *
 * It saves memory in another way. A lifecycle that has got to its end is *set aside*, which leaves only its key. If it
 * gets a further observation, it is put back as it was. So only the open lifecycles take room on the heap.
 *
 * Judging a lifecycle costs as much as it has steps. So one that is only retried, which can't end it, is not judged again.
 */
export class RunTracker extends EventEmitter<TrackerEvents> {
  readonly rules: LifecycleRules;
  /** The keys that had got to their end at the last refresh. */
  readonly ended: Pick<ReadonlySet<string>, 'size' | 'has'>;
  readonly #ledger: Ledger;
  readonly #held = new HeldKeys(Infinity);
  readonly #lifecycles = new OpenLifecycles(this.#held, this.emit.bind(this) as Emit);
  readonly #setAside = new EndedKeys();
  readonly #watermarks = new ObservationWatermarks();
  /** What `awaitsAck` said of each open lifecycle that has had nothing but retries since. */
  readonly #awaitsAck = new WeakMap<OpenLifecycle, boolean>();
  /** Whether a lifecycle has moved since the last refresh without having to be judged. */
  #hasRetries = false;

  constructor(ledger: Ledger, rules: LifecycleRules) {
    super();
    this.#ledger = ledger;
    this.rules = rules;
    const [setAside, { ended }] = [this.#setAside, this.#lifecycles];
    this.ended = {
      has: (key) => ended.has(key) || setAside.has(key),
      get size() {
        return ended.size + setAside.size;
      },
    };
  }

  /** The keys that were open at the last refresh. */
  get open(): ReadonlyMap<string, Readonly<OpenLifecycle>> {
    return this.#lifecycles.open;
  }

  /** The counts as of the last refresh and review. */
  get counts(): LifecycleCounts {
    return liveCountsOf(
      { standing: emptyTally(), atGuessedEnds: 0 },
      { count: this.ended.size, isGuess: this.#areEndsGuessed },
      Array.from(this.open.values(), ({ outcome }) => outcome),
    );
  }

  /** Notes the new observations that `Ledger.add` returned. */
  take(rows: readonly Observation[], nowMs: number): void {
    const heard = new Map<string, boolean>();
    for (const row of rows) {
      const isRetry = isOfRetry(row);
      for (const key of row.keys) heard.set(key, isRetry && heard.get(key) !== false);
    }
    for (const [key, isOnlyRetried] of heard) {
      const open = this.#lifecycles.open.get(key);
      if (open?.isCycling) continue;
      if (this.#setAside.delete(key)) this.#lifecycles.ended.add(key);
      this.#held.hear(key, nowMs);
      if (open && !isOnlyRetried) this.#awaitsAck.delete(open);
      // An outcome that was found when it was overdue must be withdrawn, which `touch` does.
      if (open && isOnlyRetried && !open.outcome && this.#staysOpen(key, open)) {
        open.movedAtMs = nowMs;
        this.#hasRetries = true;
      } else this.#lifecycles.touch(key);
    }
  }

  /** Sorts the lifecycles that have had observations into ended and open. Returns whether there was any. */
  refresh(nowMs: number, scope: JudgedScope): boolean {
    const hadRetries = this.#hasRetries;
    this.#hasRetries = false;
    if (this.#lifecycles.isFresh) return hadRetries;
    // Only successes are looked for here, so a process counts as alive even before its first heartbeat.
    const state = { ...scope, answers: assumeAnswered(this.#ledger.incarnations.keys()) };
    const hasJudged = this.#lifecycles.refresh(nowMs, new Judge(this.#ledger, this.rules, state));
    // Guessed ends change with the traffic. Every lifecycle is then judged again, so all must stay held.
    if (!this.#areEndsGuessed) this.#setEndedAside();
    return hasJudged || hadRetries;
  }

  /** Judges the open lifecycles that have become overdue. */
  review(nowMs: number, state: LiveState): void {
    this.#watermarks.advance(nowMs, maxTransitMs, this.#ledger.incarnations);
    this.#lifecycles.review(nowMs, this.judge(state));
  }

  judge(state: LiveState): LiveJudge {
    return new LiveJudge(this.#ledger, this.rules, state, this.#watermarks, noNorms());
  }

  get #areEndsGuessed(): boolean {
    return this.rules.endsAt.length === 0;
  }

  #staysOpen(key: string, open: OpenLifecycle): boolean {
    const answer = this.#awaitsAck.get(open) ?? awaitsAck(this.#ledger.stepsOf(key), this.rules);
    this.#awaitsAck.set(open, answer);
    return answer;
  }

  #setEndedAside(): void {
    const { ended } = this.#lifecycles;
    for (const key of ended) {
      this.#held.remove(key);
      this.#setAside.add(key);
    }
    ended.clear();
  }
}
