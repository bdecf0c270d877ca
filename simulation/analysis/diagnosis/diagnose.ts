import { Judge } from '../../../ledger/judge/judge.js';
import { causes as lossCauses } from '../../../ledger/outcome.js';
import { faultKind, type Observation } from '../../../schemas/observation.js';
import { byText, hasAny } from '../../../base/sets.js';
import { absentConsumersOf } from '../measures/absent-consumers.js';
import { withExample } from '../measures/examples.js';
import { type NewLedger, openRecording } from '../measures/open-recording.js';
import { differencesByKey } from '../measures/outputs.js';
import type { Finding, OrderReport } from '../../recording/report.js';
import type { Manifest } from '../../recording/manifest.js';
import { readSamples } from '../../recording/samples-file.js';
import { Arrivals } from './arrivals.js';
import { withoutFaultMarks } from './fault-marks.js';
import { causesOf, type CauseEvidence } from './causes.js';
import { classified } from './fault-classes.js';
import { allAckersBeforeCommit } from './in-stores.js';
import { Injections } from './injections.js';
import type { Facts, Sighting, Sign, Symptom } from './symptom.js';
import { type SymptomName, symptoms } from './symptoms.js';
import { taxonomy } from './taxonomy.js';
import { Waits } from './waits.js';

const maxPerSymptom = 50;
const routingLosses = new Set<string | undefined>([
  lossCauses.unroutable,
  lossCauses.alternate,
  lossCauses.unexplained,
]);

/** Groups the signs of one symptom by their wording, and counts the lifecycles in each group. */
class Signs {
  readonly #groups = new Map<string, Sign & { count: number; examples: string[] }>();

  add(key: string, signs: readonly Sign[]): void {
    for (const [name, sign] of new Map(
      signs.map((each) => [`${each.lead} ${each.fate} ${each.takenBy}`, each]),
    )) {
      const { count = 0, examples = [], story = sign.story } = this.#groups.get(name) ?? {};
      if (count > 0 || this.#groups.size < maxPerSymptom)
        this.#groups.set(name, { ...sign, story, count: count + 1, examples: withExample(examples, key) });
    }
  }

  get sightings(): Sighting[] {
    return [...this.#groups.values()].map(({ lead, fate, story, ...group }) => ({
      ...group,
      detail: story?.() ?? group.detail,
      evidence: `${lead}: ${group.count} ${group.count === 1 ? 'event was' : 'events were'} ${fate}.`,
    }));
  }
}

function findingOf(evidence: CauseEvidence): Finding {
  const { symptom, sighting, facts } = evidence;
  const { remedy: usual, stagedBy = [], remedyIfStaged }: Symptom = symptoms[symptom];
  const { at, count, examples = [], detail, takenBy } = sighting;
  const staged = takenBy ?? facts.injections.aimedAt(at, stagedBy);
  const sentenceOnFault = takenBy
    ? `The run's ${takenBy} fault did that.`
    : staged && `That fits the run's ${staged} fault.`;
  const causes = causesOf(evidence);
  return {
    symptom,
    at,
    count,
    evidence: [sighting.evidence, detail, sentenceOnFault].filter(Boolean).join(' '),
    examples,
    causes,
    taxonomy: causes.flatMap((cause) => taxonomy.filter(({ name }) => name === cause)).map(classified),
    remedy: sighting.remedy ?? (staged && remedyIfStaged) ?? usual,
  };
}

const commonest = (sightings: readonly Sighting[]): Sighting[] =>
  sightings.toSorted((a, b) => b.count - a.count || byText(a.evidence, b.evidence)).slice(0, maxPerSymptom);

/** Looks for every symptom, first in each lifecycle and then in the run as a whole. */
function findingsOf(judge: Judge, facts: Facts): Finding[] {
  const { injections, arrivals } = facts;
  const all = (Object.entries(symptoms) as [SymptomName, Symptom][]).map(([name, symptom]) => ({
    name,
    symptom,
    signs: new Signs(),
  }));
  const waits = new Waits();
  let hasRoutingLoss = false;
  for (const [key, judgement] of judge.judgements()) {
    const lifecycle = { ...judgement, key, ...injections.lossOf(key, judgement) };
    hasRoutingLoss ||= lifecycle.takenBy === undefined && routingLosses.has(lifecycle.loss?.cause);
    waits.take(judgement.trail, (queue) => arrivals.hasFlag(queue, 'singleActive'));
    const explained = new Set<string>();
    for (const { name, symptom, signs } of all) {
      const own = explained.has(name) ? [] : (symptom.inLifecycle?.(lifecycle, facts) ?? []);
      if (own.length > 0 && lifecycle.loss)
        for (const general of symptom.replaces ?? []) explained.add(general);
      signs.add(key, own);
    }
  }
  const runFacts = { ...facts, waits, hasRoutingLoss };
  const sighted = all.flatMap(({ name, symptom, signs }) =>
    commonest([...signs.sightings, ...(symptom.inRun?.(runFacts) ?? [])]).map((sighting) => ({
      symptom: name,
      sighting,
    })),
  );
  const seen = new Set(sighted.map(({ symptom }) => symptom));
  return sighted.map((each) => findingOf({ ...each, seen, facts: runFacts }));
}

/**
 * Explains a run's outcome, as a list of findings. A finding is a symptom at one place, such as an early ack in
 * `billing`, with its likely causes and a remedy. Findings never change the verdict, unless an expectation reads them.
 *
 * Symptoms are recognised as they would be in production, from observations that do not say which fault did what. They
 * are then compared with what the run injected, so that the application is not blamed for a message that a fault took.
 *
 * Give it each observation with `take` while the recording is read, and then call `findings` once.
 */
export class Diagnosis {
  readonly #folder: string;
  readonly #manifest: Manifest;
  readonly #newLedger: NewLedger | undefined;
  readonly #arrivals = new Arrivals();
  /** The kinds of fault that are named in an observation or in a death. */
  readonly #markedKinds: Set<string>;
  /** Whether `withoutFaultMarks` has changed any observation. */
  #hasMarks = false;

  constructor(folder: string, manifest: Manifest, newLedger?: NewLedger) {
    this.#newLedger = newLedger;
    this.#folder = folder;
    this.#manifest = manifest;
    this.#markedKinds = new Set(
      manifest.deaths.flatMap(({ fault }) => (fault === null ? [] : faultKind(fault))),
    );
  }

  take(row: Observation, incarnation: string): void {
    const unmarked = withoutFaultMarks(row);
    this.#hasMarks ||= unmarked !== row;
    if (row.fault !== '') this.#markedKinds.add(faultKind(row.fault));
    this.#arrivals.take(unmarked, incarnation);
  }

  /** `reportJudge` has judged the run for the report. Its ledger may be changed here, so do not use it afterwards. */
  async findings(reportJudge: Judge, order: OrderReport | null): Promise<Finding[]> {
    const { faults, deaths, comparison, scene: finalState } = this.#manifest;
    const injections = new Injections(reportJudge, faults, this.#markedKinds);
    const judge = await this.#judgeWithoutFaults(reportJudge);
    return findingsOf(judge, {
      context: judge.context,
      finalState,
      injections,
      deaths,
      absentConsumers: absentConsumersOf(this.#manifest, reportJudge.context),
      order,
      differences: differencesByKey(comparison),
      arrivals: this.#arrivals,
      ackersBeforeCommit: allAckersBeforeCommit(judge.context),
      ...(await this.#readSamples()),
    });
  }

  /**
   * Gives a judge that does not know what was injected. The report's ledger serves for that, unless a fault has left a
   * mark in it: on an observation, or in the way that a process ended.
   */
  async #judgeWithoutFaults(reportJudge: Judge): Promise<Judge> {
    const { faults, upsets } = this.#manifest;
    const { ledger, rules, system } = reportJudge.context;
    const hadFaults = faults.length + upsets.length + this.#markedKinds.size > 0;
    const hasKills = hasAny(ledger.incarnations.values(), ({ died, ending }) => died && ending !== 'crashed');
    let judge = reportJudge;
    if (this.#hasMarks || (hadFaults && hasKills))
      judge = await openRecording(this.#folder, this.#manifest, {
        newLedger: this.#newLedger,
        view: withoutFaultMarks,
        disruptions: [],
      });
    else if (upsets.length > 0) judge = new Judge(ledger, rules, { ...system, disruptions: [] });
    // To someone who does not know of the fault, a kill or a stop looks like a crash.
    for (const incarnation of judge.context.ledger.incarnations.values())
      if (incarnation.died) incarnation.ending = 'crashed';
    return judge;
  }

  async #readSamples(): Promise<Pick<Facts, 'peakDepths' | 'endMs'>> {
    const peakDepths = new Map<string, number>();
    let endMs = this.#manifest.startMs + this.#manifest.runTimeMs;
    await readSamples(this.#folder, ({ queues, timeMs }) => {
      endMs = Math.max(endMs, timeMs);
      for (const [name, state] of Object.entries(queues))
        peakDepths.set(name, Math.max(peakDepths.get(name) ?? 0, state?.depth ?? 0));
    });
    return { peakDepths, endMs };
  }
}
