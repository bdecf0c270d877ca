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

/**
 * Follows the lifecycles of a run. It sorts and judges them by the same `OpenLifecycles` as a `LifecycleTracker`, and
 * gives the figures that one with no limits would. It closes none, since any of them may move again before the verdict.
 *
 * It saves memory in another way. A lifecycle that has got to its end is *set aside*, which leaves only its key. If it
 * gets a further observation, it is put back as it was. So only the open lifecycles take room on the heap.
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
    const heard = new Set<string>();
    for (const { keys } of rows) for (const key of keys) heard.add(key);
    for (const key of heard) {
      if (this.open.get(key)?.isCycling) continue;
      if (this.#setAside.delete(key)) this.#lifecycles.ended.add(key);
      this.#held.hear(key, nowMs);
      this.#lifecycles.touch(key);
    }
  }

  /** Sorts the lifecycles that have had observations into ended and open. Returns whether there was any. */
  refresh(nowMs: number, scope: JudgedScope): boolean {
    if (this.#lifecycles.isFresh) return false;
    // Only successes are looked for here, so a process counts as alive even before its first heartbeat.
    const state = { ...scope, answers: assumeAnswered(this.#ledger.incarnations.keys()) };
    const hasJudged = this.#lifecycles.refresh(nowMs, new Judge(this.#ledger, this.rules, state));
    // Guessed ends change with the traffic. Every lifecycle is then judged again, so all must stay held.
    if (!this.#areEndsGuessed) this.#setEndedAside();
    return hasJudged;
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

  #setEndedAside(): void {
    const { ended } = this.#lifecycles;
    for (const key of ended) {
      this.#held.remove(key);
      this.#setAside.add(key);
    }
    ended.clear();
  }
}
