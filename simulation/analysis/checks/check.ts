import type { Judge } from '../../../ledger/judge/judge.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import type { Manifest } from '../../recording/manifest.js';
import type { LossRow, Measurements, Remedy } from '../../recording/report.js';
import type { AbsentConsumer } from '../measures/absent-consumers.js';
import type { Activity } from '../measures/activity.js';
import type { SourceMeter } from '../measures/sources.js';

/** What a check may read about a finished run. All of it comes from the recording. */
export interface Evidence {
  manifest: Manifest;
  measured: Omit<Measurements, 'findings'>;
  /** The lifecycles whose outcome is `unknown`, grouped by hop and cause. */
  unknowns: LossRow[];
  activity: Activity;
  sources: SourceMeter;
  absentConsumers: readonly AbsentConsumer[];
  judge: Judge;
  context: JudgingContext;
}

/** A reason why the run cannot pass, with the lines that the user could add to the scenario to settle it. */
export interface Doubt {
  reason: string;
  remedies?: Remedy[];
}

/**
 * A check looks for one way in which a run could seem to pass without having shown that the application is sound. It
 * is a pure function, and returns no doubts if all is well. Any doubt makes the verdict `inconclusive`, unless
 * something has provably failed. For example, a run whose fault never fired loses no event, but proves nothing.
 */
export type Check = (evidence: Evidence) => Doubt[];
