import type { Judge, Judgement } from '../../../ledger/judge/judge.js';
import { causes, doubts, type Loss } from '../../../ledger/outcome.js';
import { has, type Publish } from '../../../ledger/fold/steps.js';
import { faultKind } from '../../../schemas/observation.js';
import type { Manifest } from '../../recording/manifest.js';
import { nodeFaults } from './node-faults.js';

const faultCauses = new Set<string>([causes.kill, causes.stop, causes.corrupt, causes.misroute]);
const ledgerCauses = new Set<string>([...Object.values(causes), ...Object.values(doubts)]);

/**
 * A loss's cause is either one that the ledger defines, or the kind of an injected fault. A few of the ledger's own are
 * faults too.
 */
const isInjected = (cause: string): boolean => faultCauses.has(cause) || !ledgerCauses.has(cause);

const lossIn = (judgement: Judgement | undefined): Loss | undefined =>
  judgement && 'loss' in judgement.outcome ? judgement.outcome.loss : undefined;

/** A lifecycle's loss, as the symptoms are to see it. */
export interface LifecycleEvidence {
  /** Where the event was lost or, if its outcome is unknown, where its evidence ends. */
  loss: Loss | undefined;
  /** The kind of the injected fault that took the message, if one did. */
  takenBy?: string;
}

/**
 * Knows which faults the run injected, and what they hit. Symptoms are recognised without that knowledge and are then
 * compared with it, so that the application is not blamed for what a fault did. For example, a publish that a fault
 * dropped just before a kill looks like one whose confirm the application did not wait for.
 */
export class Injections {
  /** The judge of the report, which does know what was injected. */
  readonly judge: Judge;
  /** The kinds of the faults that fired. */
  readonly kinds: ReadonlySet<string>;
  readonly #faults: Manifest['faults'];
  /**
   * The kinds of fault that only kill a component or cut it off. They take no message themselves, so an event that is
   * lost then is lost through the way the component works.
   */
  readonly #interruptions = new Set<string>([causes.kill, causes.stop]);

  constructor(judge: Judge, faults: Manifest['faults'], marked: ReadonlySet<string>) {
    this.judge = judge;
    this.#faults = faults.filter(({ fired, kind }) => fired > 0 || marked.has(kind));
    this.kinds = new Set([...marked, ...this.#faults.map(({ kind }) => kind)]);
    for (const { severs } of judge.context.ledger.incarnations.values())
      for (const { fault } of severs.values()) this.#interruptions.add(faultKind(fault));
  }

  /**
   * Takes a lifecycle as it was judged without knowledge of the faults, and corrects its loss by what the faults really
   * did.
   */
  lossOf(key: string, withoutFaults: Judgement): LifecycleEvidence {
    const seen = lossIn(withoutFaults);
    const known = seen && lossIn(this.judge.judgementOf(key));
    if (!seen || !known || !isInjected(known.cause)) return { loss: known };
    if (known.cause === causes.corrupt || this.#interruptions.has(known.cause)) return { loss: seen };
    const isPlainToSee = seen.cause === causes.unroutable || seen.cause === causes.refused;
    return { loss: isPlainToSee ? seen : { ...known, cause: causes.unexplained }, takenBy: known.cause };
  }

  /** Whether a fault kept this publish from its route. */
  withheld(key: string, { id }: Publish): boolean {
    return this.judge.context.ledger.stepsOf(key).some((step) => step.id === id && has(step, 'withheld'));
  }

  /**
   * Gives the kind of a fault that fired, is one of `kinds`, and was aimed either at this place or at no component in
   * particular. A place is a component, an instance or a hop.
   */
  aimedAt(place: string, kinds: readonly string[]): string | undefined {
    const incarnations = [...this.judge.context.ledger.incarnations.values()];
    const names = place
      .split(' → ')
      .flatMap((name) => [
        name,
        ...incarnations.flatMap((each) => (each.instance === name ? [...each.components] : [])),
      ]);
    return this.#faults.find(({ kind, components }) => {
      const targets = Object.values(nodeFaults.includes(kind) ? {} : components).filter(
        (name) => name !== undefined,
      );
      return kinds.includes(kind) && (targets.length === 0 || targets.some((name) => names.includes(name)));
    })?.kind;
  }
}
