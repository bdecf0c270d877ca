import { causes as lossCauses } from '../../../ledger/outcome.js';
import { faultKind } from '../../../schemas/observation.js';
import { byText } from '../../../base/sets.js';
import { withExample } from '../measures/examples.js';
import { openRecording } from '../measures/open-recording.js';
import type { Finding, OrderReport } from '../../recording/report.js';
import type { Manifest } from '../../recording/manifest.js';
import { readSamples } from '../../recording/samples-file.js';
import { Arrivals } from './arrivals.js';
import { withoutFaultMarks } from './fault-marks.js';
import { causesOf, type CauseEvidence } from './causes.js';
import { Injections } from './injections.js';
import type { Facts, Sighting, Sign, Symptom } from './symptom.js';
import { type SymptomName, symptoms } from './symptoms.js';
import { Waits } from './waits.js';

const maxPerSymptom = 50;
const astray = new Set<string | undefined>([
  lossCauses.unroutable,
  lossCauses.alternate,
  lossCauses.unexplained,
]);

/** The signs of one symptom, each with the lifecycles that show it. */
class Signs {
  readonly #groups = new Map<string, Sign & { count: number; examples: string[] }>();

  add(key: string, signs: readonly Sign[]): void {
    for (const [name, sign] of new Map(
      signs.map((each) => [`${each.lead} ${each.fate} ${each.takenBy}`, each]),
    )) {
      const { count = 0, examples = [] } = this.#groups.get(name) ?? {};
      if (count > 0 || this.#groups.size < maxPerSymptom)
        this.#groups.set(name, { ...sign, count: count + 1, examples: withExample(examples, key) });
    }
  }

  get sightings(): Sighting[] {
    return [...this.#groups.values()].map(({ lead, fate, ...group }) => ({
      ...group,
      evidence: `${lead}: ${group.count} ${group.count === 1 ? 'event was' : 'events were'} ${fate}.`,
    }));
  }
}

function findingOf(evidence: CauseEvidence): Finding {
  const { symptom, sighting, facts } = evidence;
  const { remedy: usual, stagedBy = [], remedyIfStaged }: Symptom = symptoms[symptom];
  const { at, count, examples = [], detail, takenBy } = sighting;
  const staged = takenBy ?? facts.injections.aimedAt(at, stagedBy);
  const ourPart = takenBy
    ? `The run's ${takenBy} fault did that.`
    : staged && `That fits the run's ${staged} fault.`;
  return {
    symptom,
    at,
    count,
    evidence: [sighting.evidence, detail, ourPart].filter(Boolean).join(' '),
    examples,
    causes: causesOf(evidence),
    remedy: sighting.remedy ?? (staged && remedyIfStaged) ?? usual,
  };
}

const commonest = (sightings: readonly Sighting[]): Sighting[] =>
  sightings.toSorted((a, b) => b.count - a.count || byText(a.evidence, b.evidence)).slice(0, maxPerSymptom);

/** Recognises symptoms as it would had nobody injected anything, and keeps those that the run's own faults don't belie. */
export async function diagnose(folder: string, run: Manifest, order: OrderReport | null): Promise<Finding[]> {
  const arrivals = new Arrivals();
  const marked = new Set(run.deaths.flatMap(({ fault }) => (fault === null ? [] : faultKind(fault))));
  const judge = await openRecording(folder, run, {
    view(row) {
      if (row.fault !== '') marked.add(faultKind(row.fault));
      return withoutFaultMarks(row);
    },
    disruptions: [],
    onRows: (rows, { incarnation }) => rows.forEach((row) => arrivals.take(row, incarnation)),
  });
  const hadFaults = run.faults.length + run.upsets.length + marked.size > 0;
  const informed = hadFaults ? await openRecording(folder, run, { disruptions: run.upsets }) : judge;
  const injections = new Injections(informed, run.faults, marked);
  const { context } = judge;
  for (const incarnation of context.ledger.incarnations.values())
    if (incarnation.died) incarnation.ending = 'crashed';

  const peakDepths = new Map<string, number>();
  let endMs = run.startMs + run.runTimeMs;
  await readSamples(folder, ({ queues, timeMs }) => {
    endMs = Math.max(endMs, timeMs);
    for (const [name, state] of Object.entries(queues))
      peakDepths.set(name, Math.max(peakDepths.get(name) ?? 0, state?.depth ?? 0));
  });
  const facts: Facts = {
    context,
    scene: run.scene,
    injections,
    deaths: run.deaths,
    peakDepths,
    order,
    arrivals,
    endMs,
  };

  const all = (Object.entries(symptoms) as [SymptomName, Symptom][]).map(([name, symptom]) => ({
    name,
    symptom,
    signs: new Signs(),
  }));
  const waits = new Waits();
  let isAnyAstray = false;
  for (const [key, judgement] of judge.judgements()) {
    const lifecycle = { ...judgement, key, ...injections.read(key, judgement) };
    isAnyAstray ||= lifecycle.takenBy === undefined && astray.has(lifecycle.loss?.cause);
    waits.take(judgement.trail, (queue) => arrivals.hasFlag(queue, 'singleActive'));
    for (const { symptom, signs } of all) signs.add(key, symptom.inLifecycle?.(lifecycle, facts) ?? []);
  }
  const runFacts = { ...facts, waits, isAnyAstray };
  const sighted = all.flatMap(({ name, symptom, signs }) =>
    commonest([...signs.sightings, ...(symptom.inRun?.(runFacts) ?? [])]).map((sighting) => ({
      symptom: name,
      sighting,
    })),
  );
  const seen = new Set(sighted.map(({ symptom }) => symptom));
  return sighted.map((each) => findingOf({ ...each, seen, facts: runFacts }));
}
