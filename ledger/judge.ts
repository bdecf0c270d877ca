import { type EntryResult, judgeEntry } from './entry.js';
import type { Ledger } from './ledger.js';
import { causes, doubts, type Loss, type Outcome } from './outcome.js';
import { whoParked } from './parking.js';
import { standingOf } from './scope.js';
import { byText } from '../schemas/sets.js';
import { type Source, sourceOf } from './source.js';
import { type Delivery, endOf, has, type Step, wasDropped } from './steps.js';
import { type LifecycleRules, type Scene, Survey } from './survey.js';
import { whoAccepted, withCorruption } from './taint.js';
import { Trail } from './trail.js';
import { narrowed } from './upsets.js';

/** A chain of this many publishes and deliveries is taken for a cycle. Judging it would cost the square. */
const maxDepth = 400;

export interface Judgement {
  outcome: Outcome;
  trail: Trail;
  source: Source;
  /** For each entry of `endsAt`, the deliveries by which it was met. */
  handled: Delivery[][];
}

/** Gives each lifecycle its one class. A judge holds for the ledger as it stood when the judge was made. */
export class Judge {
  readonly survey: Survey;

  constructor(ledger: Ledger, rules: LifecycleRules, scene: Scene) {
    this.survey = new Survey(ledger, rules, scene);
    this.survey.upsets = this.survey.upsets.map((upset) => narrowed(upset, this.survey));
    if (![...scene.answers.values()].some((answer) => answer.before < answer.after)) return;
    for (const key of ledger.keys()) {
      const steps = ledger.stepsOf(key);
      const fresh = steps.filter((step) => step.type === 'delivery').filter((step) => this.#isMoving(step));
      if (fresh.length === 0 || !this.#placed(new Trail(steps))) continue;
      for (const delivery of fresh) this.survey.busyQueues.add(delivery.queue);
    }
  }

  *outcomes(): Generator<[key: string, outcome: Outcome]> {
    for (const [key, { outcome }] of this.judgements()) yield [key, outcome];
  }

  *judgements(): Generator<[key: string, judgement: Judgement]> {
    for (const key of this.survey.ledger.keys()) {
      const judgement = this.judgementOf(key);
      if (judgement) yield [key, judgement];
    }
  }

  /** Undefined for a key that is no lifecycle of this run. */
  outcomeOf(key: string): Outcome | undefined {
    return this.judgementOf(key)?.outcome;
  }

  judgementOf(key: string): Judgement | undefined {
    const { survey } = this;
    const trail = new Trail(survey.ledger.stepsOf(key));
    const placed = this.#placed(trail);
    if (!placed) return undefined;
    const { source, isWatched } = placed;
    const unjudged = (outcome: Outcome): Judgement => ({ outcome, trail, source, handled: [] });
    if (!isWatched) return unjudged(unknownAt(source.component, doubts.unwatched));
    if (source.state === 'refused') return unjudged({ class: 'refused' });
    if (source.state === 'repeated') return unjudged(unknownAt(source.component, doubts.repeated));
    if (source.state === 'uncertain') return unjudged(unknownAt(source.component, doubts.blind));
    if (trail.steps.length > maxDepth && trail.depth > maxDepth)
      return unjudged(unknownAt(busiest(trail), doubts.cycling));

    const entries = survey.ends.map((places) => judgeEntry(key, places, trail, survey));
    return {
      outcome: this.#outcome(trail, source, entries),
      trail,
      source,
      handled: entries.map((entry) => entry.handled),
    };
  }

  #outcome(trail: Trail, source: Source, entries: readonly EntryResult[]): Outcome {
    const { survey } = this;
    const stops = entries
      .flatMap((entry) => entry.stop ?? [])
      .sort(
        (a, b) =>
          survey.depthOf(a.from) - survey.depthOf(b.from) || byText(a.from, b.from) || byText(a.to, b.to),
      );
    const broken = stops.find((stop) => stop.state === 'broken');
    // Parking that follows a break elsewhere is a consequence of it.
    const parker = whoParked(trail, survey);
    const isWhy =
      !broken ||
      broken.cause === causes.parked ||
      (broken.from === parker && [causes.silent, causes.rejected].some((cause) => cause === broken.cause));
    const loss = parker !== undefined && isWhy ? { from: parker, to: parker, cause: causes.parked } : broken;
    if (loss) return this.#lost(trail, source, loss);
    const open = stops.find((stop) => stop.state === 'open');
    if (open) return { class: 'unknown', loss: lossOf(open) };
    // It may have been filtered only because it was damaged.
    const [accepter] = stops.flatMap((stop) => whoAccepted(trail, survey, stop.to) ?? []);
    return accepter === undefined
      ? this.#succeeded(trail, source, entries)
      : unknownAt(accepter, doubts.tainted);
  }

  #placed(trail: Trail): { source: Source; isWatched: boolean } | undefined {
    const source = sourceOf(trail, this.survey);
    const standing = source && standingOf(trail, source, this.survey);
    return source && standing !== 'outside' ? { source, isWatched: standing === 'judged' } : undefined;
  }

  /** It was observed while the queues were being looked at, so that look says nothing of it. */
  #isMoving(step: Step): boolean {
    return step.lastNumber >= (this.survey.scene.answers.get(step.incarnation.id)?.before ?? Infinity);
  }

  #lost(trail: Trail, source: Source, loss: Loss): Outcome {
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
      loss: withCorruption(lossOf(loss), trail, this.survey),
    };
  }

  #succeeded(trail: Trail, source: Source, entries: readonly EntryResult[]): Outcome {
    const met = entries.filter((entry) => !entry.stop);
    const ends = met
      .filter((entry) => entry.handled.length > 0)
      .map((entry) => entry.handled.reduce((first, step) => Math.min(first, endOf(step)), Infinity));
    const elapsedMs = ends.length > 0 ? Math.max(0, Math.max(...ends) - source.startMs) : undefined;
    return {
      class: 'succeeded',
      duplicated: met.some((entry) => entry.duplicated),
      recovered: entries.some((entry) => entry.retried) || hadSecondAttempt(trail, this.survey),
      late: (elapsedMs ?? 0) > this.survey.rules.withinMs,
      filtered: met.length < entries.length,
      elapsedMs,
    };
  }
}

const lossOf = ({ from, to, cause }: Loss): Loss => ({ from, to, cause });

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

function hadSecondAttempt(trail: Trail, survey: Survey): boolean {
  const passed = trail.deliveries.filter((delivery) => !has(delivery, 'withheld'));
  return trail.steps.some((step) => {
    if (step.type === 'publish') {
      const isSentAgain = (from: string, queue: string): boolean =>
        from === step.component && survey.queuesOf(step).includes(queue);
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
