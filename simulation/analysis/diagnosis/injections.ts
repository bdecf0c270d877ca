import type { Judge, Judgement } from '../../../ledger/judge/judge.js';
import { causes, doubts, type Loss } from '../../../ledger/outcome.js';
import { has, type Publish } from '../../../ledger/fold/steps.js';
import { faultKind } from '../../../schemas/observation.js';
import type { Manifest } from '../../recording/manifest.js';

const ourFaults = new Set<string>([causes.kill, causes.stop, causes.corrupt, causes.misroute]);
const natural = new Set<string>([...Object.values(causes), ...Object.values(doubts)]);

const isInjected = (cause: string): boolean => ourFaults.has(cause) || !natural.has(cause);

const lossIn = (judgement: Judgement | undefined): Loss | undefined =>
  judgement && 'loss' in judgement.outcome ? judgement.outcome.loss : undefined;

/** What the symptoms are to make of one lifecycle. */
export interface LifecycleEvidence {
  /** Where it was lost, or where its evidence ends. */
  loss: Loss | undefined;
  /** The kind of the fault that itself took the message. */
  takenBy?: string;
}

/**
 * What the run itself did. Symptoms are recognised with the marks of faults taken off, and are then held against
 * this, so that the application is not blamed for our doing. For example, a publish that we dropped just before a kill
 * looks like one whose confirm nobody waited for.
 */
export class Injections {
  /** It has seen the marks of the faults, and so judges as the report does. */
  readonly judge: Judge;
  /** Of the faults that fired. */
  readonly kinds: ReadonlySet<string>;
  readonly #faults: Manifest['faults'];
  /** Faults that only cut a component off. What is lost then is lost by the way that component works. */
  readonly #mishaps = new Set<string>([causes.kill, causes.stop]);

  constructor(judge: Judge, faults: Manifest['faults'], marked: ReadonlySet<string>) {
    this.judge = judge;
    this.#faults = faults.filter(({ fired, kind }) => fired > 0 || marked.has(kind));
    this.kinds = new Set([...marked, ...this.#faults.map(({ kind }) => kind)]);
    for (const { severs } of judge.context.ledger.incarnations.values())
      for (const { fault } of severs.values()) this.#mishaps.add(faultKind(fault));
  }

  read(key: string, unprompted: Judgement): LifecycleEvidence {
    const seen = lossIn(unprompted);
    const known = seen && lossIn(this.judge.judgementOf(key));
    if (!seen || !known || !isInjected(known.cause)) return { loss: known };
    if (known.cause === causes.corrupt || this.#mishaps.has(known.cause)) return { loss: seen };
    const isPlainToSee = seen.cause === causes.unroutable || seen.cause === causes.refused;
    return { loss: isPlainToSee ? seen : { ...known, cause: causes.unexplained }, takenBy: known.cause };
  }

  /** Whether a fault kept this publish from its route. */
  withheld(key: string, { id }: Publish): boolean {
    return this.judge.context.ledger.stepsOf(key).some((step) => step.id === id && has(step, 'withheld'));
  }

  /** The kind of a fault that fired, is one of `kinds`, and was aimed at no other place than this component, instance or hop. */
  aimedAt(place: string, kinds: readonly string[]): string | undefined {
    const incarnations = [...this.judge.context.ledger.incarnations.values()];
    const names = place
      .split(' → ')
      .flatMap((name) => [
        name,
        ...incarnations.flatMap((each) => (each.instance === name ? [...each.components] : [])),
      ]);
    return this.#faults.find(({ kind, components }) => {
      const targets = Object.values(components).filter((name) => name !== undefined);
      return kinds.includes(kind) && (targets.length === 0 || targets.some((name) => names.includes(name)));
    })?.kind;
  }
}
