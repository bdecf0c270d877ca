import { faultKind } from '../schemas/observation.js';
import { type EntryResult, judgeEntry } from './entry.js';
import type { Ledger } from './ledger.js';
import { causes, doubts, type Loss, type Outcome } from './outcome.js';
import { whoParked } from './parking.js';
import { byText } from '../schemas/sets.js';
import { type Source, sourceOf } from './source.js';
import { has, type Step } from './steps.js';
import { type LifecycleRules, type Scene, Survey } from './survey.js';
import { Trail } from './trail.js';

/** Gives each lifecycle its one class. A judge holds for the ledger as it stood when the judge was made. */
export class Judge {
  readonly survey: Survey;

  constructor(ledger: Ledger, rules: LifecycleRules, scene: Scene) {
    this.survey = new Survey(ledger, rules, scene);
    if (![...scene.answers.values()].some((answer) => answer.before < answer.after)) return;
    for (const key of ledger.keys()) {
      const steps = ledger.stepsOf(key);
      const fresh = steps.filter((step) => step.type === 'delivery').filter((step) => this.#isMoving(step));
      if (fresh.length === 0 || !this.#sourceInScope(new Trail(steps))) continue;
      for (const delivery of fresh) this.survey.busyQueues.add(delivery.queue);
    }
  }

  *outcomes(): Generator<[key: string, outcome: Outcome]> {
    for (const key of this.survey.ledger.keys()) {
      const outcome = this.outcomeOf(key);
      if (outcome) yield [key, outcome];
    }
  }

  /** Undefined for a key that is no lifecycle of this run. */
  outcomeOf(key: string): Outcome | undefined {
    const { survey } = this;
    const trail = new Trail(survey.ledger.stepsOf(key));
    const source = this.#sourceInScope(trail);
    if (!source) return undefined;
    if (source.state === 'refused') return { class: 'refused' };
    if (source.state === 'repeated') return unknownAt(source.component, doubts.repeated);
    if (source.state === 'uncertain') return unknownAt(source.component, doubts.blind);

    const entries = survey.ends.map((places) => judgeEntry(key, places, trail, survey));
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
    return this.#succeeded(trail, source, entries);
  }

  #sourceInScope(trail: Trail): Source | undefined {
    const source = sourceOf(trail, this.survey);
    return source && source.startMs <= (this.survey.scene.cutoffMs ?? Infinity) ? source : undefined;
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
        : !has(step, 'withheld') ||
          faultKind(step.fault) === causes.kill ||
          (step.from !== '' && step.from !== source.component),
    );
    return { class: entered ? 'failed' : 'neverEntered', loss: lossOf(loss) };
  }

  #succeeded(trail: Trail, source: Source, entries: readonly EntryResult[]): Outcome {
    const met = entries.filter((entry) => !entry.stop);
    const endOf = (step: Step): number => step.incarnation.corrected(step.endMs);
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
