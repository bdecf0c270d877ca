import { withCloseReason } from '../stops/close-reason.js';
import { type EntryResult, judgeEntry } from './end-result.js';
import { type KeyGap, keyGapsOf } from './key-gaps.js';
import type { Ledger } from '../fold/ledger.js';
import { Norms } from '../parts/norms.js';
import { causes, doubts, type Loss, type Outcome } from '../outcome.js';
import { parkingOf } from '../stops/parking.js';
import { standingOf } from './standing.js';
import { byText } from '../../base/sets.js';
import { type Source, sourceOf } from './source.js';
import { type Delivery, endOf, has, type TrailStep, wasDropped } from '../fold/steps.js';
import { type LifecycleRules, type SystemState, JudgingContext } from '../context/judging-context.js';
import { whoAccepted, withCorruption } from '../stops/tampering.js';
import { Trail } from '../fold/trail.js';
import { narrowed } from '../context/disruptions.js';
import type { Certainty } from '../parts/wholeness.js';

/** A chain of this many publishes and deliveries is taken for a cycle. Judging it would cost the square. */
const maxDepth = 400;

export interface Judgement {
  outcome: Outcome;
  trail: Trail;
  source: Source;
  /** For each entry of `endsAt`, the deliveries by which it was met. */
  handled: Delivery[][];
  /** Whether an end has stored its effect more than once. */
  doubled: Certainty;
}

/** Gives each lifecycle its one class. A judge holds for the ledger as it stood when the judge was made. */
export class Judge {
  readonly context: JudgingContext;
  readonly norms: Norms;
  readonly keyGaps: readonly KeyGap[];

  constructor(ledger: Ledger, rules: LifecycleRules, system: SystemState) {
    this.context = new JudgingContext(ledger, rules, system);
    this.context.disruptions = this.context.disruptions.map((disruption) =>
      narrowed(disruption, this.context),
    );
    this.norms = new Norms(this.context);
    this.keyGaps = keyGapsOf(this.context, this.norms);
    if (![...system.answers.values()].some((answer) => answer.before < answer.after)) return;
    for (const key of ledger.keys()) {
      const steps = ledger.stepsOf(key);
      const fresh = steps.filter((step) => step.type === 'delivery').filter((step) => this.#isMoving(step));
      if (fresh.length === 0 || !this.#placed(key, new Trail(steps))) continue;
      for (const delivery of fresh) this.context.busyQueues.add(delivery.queue);
    }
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

  /** Undefined for a key that is no lifecycle of this run. */
  outcomeOf(key: string): Outcome | undefined {
    return this.judgementOf(key)?.outcome;
  }

  judgementOf(key: string): Judgement | undefined {
    const { context } = this;
    const trail = new Trail(context.ledger.stepsOf(key));
    const placed = this.#placed(key, trail);
    if (!placed) return undefined;
    const { source, isWatched } = placed;
    const unjudged = (outcome: Outcome): Judgement => {
      const hasRepeat = context.system.final?.ends.some(({ store }) => store?.hasRepeat(key));
      return {
        outcome,
        trail,
        source,
        handled: [],
        doubled: !hasRepeat ? 'no' : this.norms.hasSplitter ? 'maybe' : 'yes',
      };
    };
    if (trail.steps.length === 0) return unjudged(this.#unsent(key, trail, source));
    if (!isWatched) return unjudged(unknownAt(source.component, doubts.unwatched));
    if (source.state === 'refused') return unjudged({ class: 'refused' });
    if (source.state === 'repeated') return unjudged(unknownAt(source.component, doubts.repeated));
    if (source.state === 'uncertain') return unjudged(unknownAt(source.component, doubts.blind));
    const ignored = this.#ignoredByEntry(key, trail);
    if (ignored) return unjudged(ignored);
    if (trail.steps.length > maxDepth && trail.depth > maxDepth)
      return unjudged(unknownAt(busiest(trail), doubts.cycling));

    const { norms } = this;
    const entries = context.ends.map((places, entry) =>
      judgeEntry({ key, entry, places, trail, context, norms }),
    );
    return {
      outcome: this.#outcome(trail, source, entries),
      trail,
      source,
      handled: entries.map((entry) => entry.handled),
      doubled: surest(entries.map((entry) => entry.doubled)),
    };
  }

  /** An HTTP entry that `mayEndAt` names answered 2xx, and sent nothing. Only `accepted` shows whether it meant to. */
  #ignoredByEntry(key: string, trail: Trail): Outcome | undefined {
    const { rules, ledger, system } = this.context;
    const entry = rules.mayEndAt.find(
      ({ component }) => !ledger.flow.receivers.has(component) && ledger.flow.senders.has(component),
    );
    const accepted = system.final?.accepted;
    if (!entry || accepted?.has(key) || !trail.steps.every((step) => has(step, 'http'))) return undefined;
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

  /** With those that a source took on and never sent. */
  *#keys(): Generator<string> {
    const { ledger, system } = this.context;
    yield* ledger.keys();
    for (const key of system.final?.accepted ?? []) if (!ledger.has(key)) yield key;
  }

  /** The source took it on, and no message had its key. */
  #unsent(key: string, trail: Trail, source: Source): Outcome {
    const { componentsWithGaps, system } = this.context;
    const { component } = source;
    if (system.final?.ends.some(({ store }) => store?.has(key)))
      return unknownAt(component, doubts.contradicted);
    if (componentsWithGaps.length > 0) return unknownAt(component, doubts.blind);
    return this.#lost(trail, source, { from: component, to: component, cause: causes.accepted });
  }

  #outcome(trail: Trail, source: Source, entries: readonly EntryResult[]): Outcome {
    const { context } = this;
    const stops = entries
      .flatMap((entry) => entry.stop ?? [])
      .sort(
        (a, b) =>
          context.depthOf(a.from) - context.depthOf(b.from) || byText(a.from, b.from) || byText(a.to, b.to),
      );
    const broken = stops.find((stop) => stop.state === 'broken');
    // Parking that follows a break elsewhere is a consequence of it.
    const parked = parkingOf(trail, context);
    const isWhy =
      !broken ||
      broken.cause === causes.parked ||
      (broken.from === parked?.from &&
        [causes.silent, causes.rejected].some((cause) => cause === broken.cause));
    const loss = parked && isWhy ? parked : broken;
    if (loss) return this.#lost(trail, source, loss);
    const open = stops.find((stop) => stop.state === 'open');
    if (open) return { class: 'unknown', loss: withCloseReason(lossOf(open), trail, context) };
    // It may have been filtered only because it was damaged.
    const [accepter] = stops.flatMap((stop) => whoAccepted(trail, context, stop.to) ?? []);
    return accepter === undefined
      ? this.#succeeded(trail, source, entries)
      : unknownAt(accepter, doubts.tainted);
  }

  #placed(key: string, trail: Trail): { source: Source; isWatched: boolean } | undefined {
    const source = sourceOf(key, trail, this.context);
    const standing =
      source && (trail.steps.length === 0 ? 'judged' : standingOf(trail, source, this.context));
    return source && standing !== 'outside' ? { source, isWatched: standing === 'judged' } : undefined;
  }

  /** It was observed while the queues were being looked at, so that look says nothing of it. */
  #isMoving(step: TrailStep): boolean {
    return step.lastNumber >= (this.context.system.answers.get(step.incarnation.id)?.before ?? Infinity);
  }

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

  #succeeded(trail: Trail, source: Source, entries: readonly EntryResult[]): Outcome {
    const met = entries.filter((entry) => !entry.stop);
    const ends = met
      .filter((entry) => entry.handled.length > 0)
      .map((entry) => entry.handled.reduce((first, step) => Math.min(first, endOf(step)), Infinity));
    const elapsedMs = ends.length > 0 ? Math.max(0, Math.max(...ends) - source.startMs) : undefined;
    const duplicated = surest(met.map((entry) => entry.duplicated));
    return {
      class: 'succeeded',
      duplicated: duplicated === 'yes',
      ...(duplicated === 'maybe' && { mayBeDuplicated: true }),
      recovered: entries.some((entry) => entry.retried) || hadSecondAttempt(trail, this.context),
      late: (elapsedMs ?? 0) > this.context.rules.withinMs,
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

function busiest({ deliveries }: Trail): string {
  const counts = new Map<string, number>();
  for (const { component } of deliveries) counts.set(component, (counts.get(component) ?? 0) + 1);
  // The components of one cycle differ by at most a lap, and that must not decide.
  const most = Math.max(...counts.values());
  return [...counts].flatMap(([name, count]) => (count * 2 > most ? [name] : [])).sort()[0] ?? '';
}

function hadSecondAttempt(trail: Trail, context: JudgingContext): boolean {
  const passed = trail.deliveries.filter((delivery) => !has(delivery, 'withheld'));
  return trail.steps.some((step) => {
    if (step.type === 'publish' && has(step, 'http'))
      return step.refused && trail.publishes.some((other) => other !== step && has(other, 'http'));
    if (step.type === 'publish') {
      const isSentAgain = (from: string, queue: string): boolean =>
        from === step.component && context.queuesOf(step).includes(queue);
      return (
        (has(step, 'withheld') || step.refused) && passed.some(({ from, queue }) => isSentAgain(from, queue))
      );
    }
    const again = passed.filter((other) => other !== step && other.queue === step.queue);
    const wasGivenUp = has(step, 'withheld') || step.settled === 'rejected';
    // A queue that only delays also dead-letters, so that flag counts on a second visit alone.
    return has(step, 'redelivered') || ((wasGivenUp || has(step, 'deadLettered')) && again.length > 0);
  });
}
