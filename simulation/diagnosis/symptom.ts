import type { Judgement } from '../../ledger/judge.js';
import { causes, type Loss } from '../../ledger/outcome.js';
import { isConsumed } from '../../ledger/steps.js';
import type { Survey } from '../../ledger/survey.js';
import type { OrderReport } from '../report/report.js';
import type { RecordedScene } from '../run/manifest.js';
import type { Arrivals } from './arrivals.js';
import type { Waits } from './waits.js';

/** All that diagnosis may know of a run. Nothing in it says what was injected. */
export interface Facts {
  survey: Survey;
  scene: Pick<RecordedScene, 'clocks' | 'outages'>;
  /** An instance's name, each time that it went away. */
  departures: readonly string[];
  timesStored: ReadonlyMap<string, number>;
  peakDepths: ReadonlyMap<string, number>;
  order: OrderReport | null;
  arrivals: Arrivals;
  /** When the last event moved or, if that is later, when the last sample was taken. */
  endMs: number;
}

/** And what is known once every lifecycle has been looked at. */
export interface RunFacts extends Facts {
  waits: Waits;
  /** An event is unfinished, and not because it died with a process. */
  isAnyAstray: boolean;
}

export interface Case extends Judgement {
  key: string;
  /** Where it was lost, or where its evidence ends. */
  loss: Loss | undefined;
}

/** Signs with the same place and wording add up to one finding. */
export interface Sign {
  at: string;
  /** The evidence, up to the number of events. */
  lead: string;
  /** And what became of them, such as "acked and never sent". */
  fate: string;
}

export interface Sighting {
  at: string;
  evidence: string;
  count: number;
  examples?: string[];
}

export interface Symptom {
  /** For the manual. */
  seenAs: string;
  remedy: string;
  inLifecycle?(lifecycle: Case, facts: Facts): Sign[];
  inRun?(facts: RunFacts): Sighting[];
}

/** The broker had it back unacked when a connection broke, and never offered it again. */
export const wasForgotten = ({ loss, trail }: Case): boolean =>
  loss !== undefined &&
  loss.from !== loss.to &&
  [causes.crash, causes.connectionLost].some((cause) => cause === loss.cause) &&
  trail.deliveries.some((step) => step.component === loss.to && !isConsumed(step));

export const hopName = (from: string, to: string): string =>
  from === to || from === '' ? to : `${from} → ${to}`;

export const signIf = (holds: unknown, at: string, lead: string, fate: string): Sign[] =>
  holds ? [{ at, lead, fate }] : [];
