import { withCloseReason } from '../stops/close-reason.js';
import { componentOnCycle } from './cycles.js';
import { elapsedMsUntil, isLate } from './elapsed.js';
import { withGuesses } from './guesses.js';
import { type EndResult, judgeEnd } from './end-result.js';
import { type KeyGap, KeyGapFinder } from './key-gaps.js';
import type { Ledger } from '../fold/ledger.js';
import { type Passage, passagesOf } from '../parts/hops.js';
import { type LearntNorms, noNorms, Norms } from '../parts/norms.js';
import { causes, doubts, type Loss, type Outcome } from '../outcome.js';
import { parkingOf } from '../stops/parking.js';
import { standingOf } from './standing.js';
import { byText } from '../../base/sets.js';
import { hadSecondAttempt } from './second-attempt.js';
import { type Source, sourceOf } from './source.js';
import { TimerFinder } from './timers.js';
import { withWrites } from './source-writes.js';
import { type Delivery, endOf, has, type TrailStep, wasDropped } from '../fold/steps.js';
import { type LifecycleRules, type SystemState, JudgingContext } from '../context/judging-context.js';
import { whoAccepted, withCorruption } from '../stops/tampering.js';
import { Trail } from '../fold/trail.js';
import { narrowDisruption } from '../context/disruptions.js';
import type { Certainty } from '../parts/wholeness.js';

export interface Judgement {
  outcome: Outcome;
  trail: Trail;
  source: Source;
  /** For each entry of `endsAt`, the deliveries by which it was met. */
  handled: Delivery[][];
  /** Whether an end has stored its effect more than once. */
  doubled: Certainty;
}

/**
 * Decides the outcome of each lifecycle in a ledger. It first finds the event's source, to learn whether the event got
 * in at all. It then asks, for each entry of `endsAt`, whether that end did its work on every part of the event. Where
 * an end did not, it follows the event's trail to the place where it stopped. A stop that the evidence proves makes the
 * lifecycle lost, and one that leaves a doubt makes it `unknown`.
 *
 * For example, `billing` acks order 7, is killed, and has published nothing, so `shipping` never gets the order. The
 * outcome is `failed`, inside `billing`. If a batch of `billing`'s observations were missing, the publish could be in
 * that batch, and the outcome would be `unknown`.
 *
 * A judge caches what it works out, so make a new one after the ledger has changed.
 */
export class Judge {
  readonly context: JudgingContext;
  readonly norms: Norms;
  readonly keyGaps: readonly KeyGap[];
  readonly #learnt: LearntNorms;
  readonly #timers: TimerFinder | undefined;

  /** `like` is a judge that differs only in the state of the queues. What it has worked out is used again. */
  constructor(ledger: Ledger, rules: LifecycleRules, system: SystemState, learnt = noNorms(), like?: Judge) {
    const context = (this.context = new JudgingContext(ledger, rules, system, like?.context));
    if (!like) context.disruptions = context.disruptions.map((each) => narrowDisruption(each, context));
    this.#learnt = learnt;
    this.norms = new Norms(context, learnt, like?.norms.flow);
    this.#timers = system.final?.isOneAtATime ? new TimerFinder(context) : undefined;
    this.keyGaps = system.final ? this.#learnFromAllLifecycles() : [];
    if (!like && [...system.answers.values()].some(({ before, after }) => before < after))
      this.#findBusyQueues();
  }

  /** A judge of the same running system, for which the queues stood so at that time. It is cheap to make. */
  withQueues(queues: NonNullable<SystemState['queues']>, atMs: number): Judge {
    const { ledger, rules, system } = this.context;
    return new Judge(ledger, rules, { ...system, queues, atMs }, this.#learnt, this);
  }

  *outcomes(): Generator<[key: string, outcome: Outcome]> {
    for (const [key, { outcome }] of this.judgements()) yield [key, outcome];
  }

  *judgements(): Generator<[key: string, judgement: Judgement]> {
    for (const key of this.#keys()) {
      const judgement = this.judgementOf(key);
      if (judgement) yield [key, judgement];
    }
  }

  /** Undefined if the key is not that of a lifecycle of this run. */
  outcomeOf(key: string): Outcome | undefined {
    return this.judgementOf(key)?.outcome;
  }

  /** Judges the lifecycle by all its steps, or by those that are given. */
  judgementOf(key: string, steps = this.context.ledger.stepsOf(key)): Judgement | undefined {
    const { context } = this;
    const trail = new Trail(steps);
    const placed = this.#sourceIfJudged(key, trail);
    if (!placed) return undefined;
    const { source, isWatched } = placed;
    const unjudged = (outcome: Outcome): Judgement => ({
      outcome,
      trail,
      source,
      handled: [],
      doubled: this.#doubledByStoreAlone(key),
    });
    if (trail.steps.length === 0 && !context.mayPassUnseen)
      return unjudged(withWrites(key, trail, this.#unsent(key, trail, source), context));
    if (!isWatched) return unjudged(unknownAt(source.component, doubts.unwatched));
    if (source.state === 'refused') return unjudged({ class: 'refused' });
    if (source.state === 'repeated') return unjudged(unknownAt(source.component, doubts.repeated));
    if (source.state === 'uncertain') return unjudged(unknownAt(source.component, doubts.blind));
    const ignored = this.#ignoredByEntry(key, trail);
    if (ignored) return unjudged(ignored);
    const onCycle = componentOnCycle(trail);
    if (onCycle !== undefined) return unjudged(unknownAt(onCycle, doubts.cycling));
    const withTimer = this.#timers?.senderIn(trail);
    // The row that an end stores for a timer's message would look like a doubled effect.
    if (withTimer !== undefined) return { ...unjudged(unknownAt(withTimer, doubts.timer)), doubled: 'maybe' };

    const { norms } = this;
    const entries = context.ends.map((places, entry) =>
      judgeEnd({ key, entry, places, trail, context, norms }),
    );
    return {
      outcome: withWrites(key, trail, this.#outcome(trail, source, entries), context),
      trail,
      source,
      handled: entries.map((entry) => entry.handled),
      doubled: surest(entries.map((entry) => entry.doubled)),
    };
  }

  /** Adds a lifecycle to the norms, and returns its passages. */
  learnFrom(key: string, trail: Trail): Passage[] {
    const passages = passagesOf(trail, this.context, this.norms.flow, () => false);
    this.norms.learn(key, trail, passages);
    return passages;
  }

  /**
   * Whether a key whose parts were not counted is stored twice. Several lines may be right if some component splits
   * events, or if ends share a store and each has written one.
   */
  #doubledByStoreAlone(key: string): Judgement['doubled'] {
    const ends = this.context.system.final?.ends ?? [];
    const sharers = ends.filter(({ isShared }) => isShared).length;
    return surest(
      ends.map(({ store, isShared }) => {
        if (!store?.hasRepeat(key)) return 'no';
        return this.norms.hasSplitter || (isShared && store.linesOf(key) <= sharers) ? 'maybe' : 'yes';
      }),
    );
  }

  /** The first pass over a finished run. It teaches the norms, and returns the key gaps. */
  #learnFromAllLifecycles(): KeyGap[] {
    const { context } = this;
    const finder = new KeyGapFinder(context);
    for (const key of context.ledger.keys()) {
      const trail = new Trail(context.ledger.stepsOf(key));
      finder.learn(trail, this.learnFrom(key, trail));
      this.#timers?.learn(trail);
    }
    return finder.gaps();
  }

  /** A queue that delivered a judged event while the depths were being read cannot be trusted to be empty. */
  #findBusyQueues(): void {
    const { ledger, busyQueues } = this.context;
    for (const key of ledger.keys()) {
      const steps = ledger.stepsOf(key);
      const fresh = steps.filter((step) => step.type === 'delivery').filter((step) => this.#isMoving(step));
      if (fresh.length === 0 || !this.#sourceIfJudged(key, new Trail(steps))) continue;
      for (const delivery of fresh) busyQueues.add(delivery.queue);
    }
  }

  /**
   * The outcome where an HTTP entry that is listed in `mayEndAt` answered 2xx and published nothing. Only `accepted`
   * can show whether it filtered the event on purpose.
   */
  #ignoredByEntry(key: string, trail: Trail): Outcome | undefined {
    const { rules, ledger, system } = this.context;
    const entry = rules.mayEndAt.find(
      ({ component }) => !ledger.flow.receivers.has(component) && ledger.flow.senders.has(component),
    );
    const accepted = system.final?.accepted;
    if (!entry || accepted?.has(key) || !trail.steps.every((step) => has(step, 'http'))) return undefined;
    if (entry.isGuess) return unknownAt(entry.component, doubts.guessedEnd);
    if (!accepted) return unknownAt(entry.component, doubts.ignored);
    return {
      class: 'succeeded',
      duplicated: false,
      recovered: false,
      late: false,
      filtered: true,
      elapsedMs: undefined,
    };
  }

  /** The keys in the ledger, and then those that `accepted` lists and no message carried. */
  *#keys(): Generator<string> {
    const { ledger, system } = this.context;
    yield* ledger.keys();
    for (const key of system.final?.accepted ?? []) if (!ledger.has(key)) yield key;
  }

  /** The outcome for a key that the source accepted, and that no message carried. */
  #unsent(key: string, trail: Trail, source: Source): Outcome {
    const { componentsWithGaps, system } = this.context;
    const { component } = source;
    if (system.final?.ends.some(({ store }) => store?.has(key)))
      return unknownAt(component, doubts.contradicted);
    if (componentsWithGaps.length > 0) return unknownAt(component, doubts.blind);
    return this.#lost(trail, source, { from: component, to: component, cause: causes.accepted });
  }

  #outcome(trail: Trail, source: Source, entries: readonly EndResult[]): Outcome {
    const { context } = this;
    const stops = entries
      .flatMap((entry) => entry.stop ?? [])
      .sort(
        (a, b) =>
          context.depthOf(a.from) - context.depthOf(b.from) || byText(a.from, b.from) || byText(a.to, b.to),
      );
    const broken = stops.find((stop) => stop.state === 'broken');
    // An error queue is the cause only if nothing else broke first. Otherwise the event is there because of that other
    // loss.
    const parked = parkingOf(trail, context);
    const isParkingTheCause =
      !broken ||
      broken.cause === causes.parked ||
      (broken.from === parked?.from &&
        [causes.silent, causes.rejected].some((cause) => cause === broken.cause));
    const loss = parked && isParkingTheCause ? parked : broken;
    if (loss) return this.#lost(trail, source, loss);
    const open = stops.find((stop) => stop.state === 'open');
    if (open) return { class: 'unknown', loss: withCloseReason(lossOf(open), trail, context) };
    // The remaining stops are allowed by `mayEndAt`. But an event may have been filtered only because a fault corrupted
    // it.
    const [accepter] = stops.flatMap((stop) => whoAccepted(trail, context, stop.to) ?? []);
    return accepter === undefined
      ? withGuesses(this.#succeeded(trail, source, entries), trail, entries, context)
      : unknownAt(accepter, doubts.tainted);
  }

  #sourceIfJudged(key: string, trail: Trail): { source: Source; isWatched: boolean } | undefined {
    const source = sourceOf(key, trail, this.context);
    const standing =
      source && (trail.steps.length === 0 ? 'judged' : standingOf(trail, source, this.context));
    return source && standing !== 'outside' ? { source, isWatched: standing === 'judged' } : undefined;
  }

  /**
   * Whether the step was observed while the queue depths were being read. The depths may then be stale for this event.
   */
  #isMoving(step: TrailStep): boolean {
    return step.lastNumber >= (this.context.system.answers.get(step.incarnation.id)?.before ?? Infinity);
  }

  /** The outcome for a loss, unless something about the run or the moment of judging turns it into a doubt. */
  #lost(trail: Trail, source: Source, loss: Loss): Outcome {
    if (this.context.system.final?.hasInstrumentFailed) return unknownAt(loss.from, doubts.spoiled);
    if (this.keyGaps.length > 0) return unknownAt(loss.from, doubts.keyGap);
    const isFinal = loss.cause === causes.invalid || loss.cause === causes.parked;
    const moving = trail.steps.find((step) => this.#isMoving(step));
    if (moving && !isFinal) return unknownAt(moving.component, doubts.moving);
    const entered = trail.steps.some((step) =>
      step.type === 'publish'
        ? step.component !== source.component
        : !wasDropped(step) || (step.from !== '' && step.from !== source.component),
    );
    return {
      class: entered ? 'failed' : 'neverEntered',
      loss: withCorruption(withCloseReason(lossOf(loss), trail, this.context), trail, this.context),
    };
  }

  #succeeded(trail: Trail, source: Source, entries: readonly EndResult[]): Outcome {
    const met = entries.filter((entry) => !entry.stop);
    const elapsedMs = elapsedMsUntil(
      met.map(({ handled }) => handled),
      endOf,
      source.startMs,
    );
    // A worker that swallows every event never publishes either, so an end that nobody has stated proves nothing.
    if (this.context.rules.endsAt.length === 0) {
      const end = met[0]?.handled[0]?.component ?? source.component;
      return { class: 'unknown', loss: { from: end, to: end, cause: doubts.guessedEnd }, elapsedMs };
    }
    const duplicated = surest(met.map((entry) => entry.duplicated));
    return {
      class: 'succeeded',
      duplicated: duplicated === 'yes',
      ...(duplicated === 'maybe' && { mayBeDuplicated: true }),
      recovered: entries.some((entry) => entry.retried) || hadSecondAttempt(trail, this.context),
      late: isLate(elapsedMs, this.context.rules),
      filtered: met.length < entries.length,
      elapsedMs,
    };
  }
}

const lossOf = ({ from, to, cause, detail }: Loss): Loss => ({ from, to, cause, ...(detail && { detail }) });

const surest = (findings: readonly Certainty[]): Certainty =>
  findings.includes('yes') ? 'yes' : findings.includes('maybe') ? 'maybe' : 'no';

const unknownAt = (component: string, cause: string): Outcome => ({
  class: 'unknown',
  loss: { from: component, to: component, cause },
});
