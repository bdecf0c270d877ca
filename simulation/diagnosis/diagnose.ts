import { causes as lossCauses } from '../../ledger/outcome.js';
import { byText } from '../../schemas/sets.js';
import { timesStored } from '../report/effects.js';
import { withExample } from '../report/examples.js';
import { openRecording } from '../report/open-recording.js';
import type { Finding, OrderReport } from '../report/report.js';
import type { Manifest } from '../run/manifest.js';
import { readSamples } from '../run/samples-file.js';
import { Arrivals } from './arrivals.js';
import { blindfold } from './blindfold.js';
import type { Facts, Sighting, Sign, Symptom } from './symptom.js';
import { type SymptomName, symptoms } from './symptoms.js';
import { taxonomy } from './taxonomy.js';
import { Waits } from './waits.js';

/** With neither the faults, nor who caused each death. */
type Unprompted = Pick<Manifest, 'rules' | 'scene' | 'startMs' | 'runTimeMs'> & {
  deaths: readonly { instance: string }[];
};

const maxPerSymptom = 50;

/** The signs of one symptom, each with the lifecycles that show it. */
class Signs {
  readonly #groups = new Map<string, Sign & { count: number; examples: string[] }>();

  add(key: string, signs: readonly Sign[]): void {
    for (const [name, sign] of new Map(signs.map((each) => [`${each.lead} ${each.fate}`, each]))) {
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

function findingsOf(symptom: SymptomName, sightings: readonly Sighting[]): Finding[] {
  const causes = taxonomy.filter(({ shownBy }) => shownBy.includes(symptom)).map(({ name }) => name);
  const { remedy } = symptoms[symptom];
  return sightings
    .toSorted((a, b) => b.count - a.count || byText(a.evidence, b.evidence))
    .slice(0, maxPerSymptom)
    .map(({ at, count, evidence, examples = [] }) => ({
      symptom,
      at,
      count,
      evidence,
      examples,
      causes,
      remedy,
    }));
}

/** Says what is wrong from the observations alone, as it would had nobody injected anything. */
export async function diagnose(
  folder: string,
  run: Unprompted,
  order: OrderReport | null,
): Promise<Finding[]> {
  const arrivals = new Arrivals();
  const judge = await openRecording(folder, run, {
    view: blindfold,
    upsets: [],
    onRows: (rows, { incarnation }) => rows.forEach((row) => arrivals.take(row, incarnation)),
  });
  const { survey } = judge;
  for (const incarnation of survey.ledger.incarnations.values())
    if (incarnation.died) incarnation.ending = 'crashed';

  const peakDepths = new Map<string, number>();
  let endMs = run.startMs + run.runTimeMs;
  await readSamples(folder, ({ queues, timeMs }) => {
    endMs = Math.max(endMs, timeMs);
    for (const [name, state] of Object.entries(queues))
      peakDepths.set(name, Math.max(peakDepths.get(name) ?? 0, state?.depth ?? 0));
  });
  const facts: Facts = {
    survey,
    scene: run.scene,
    departures: run.deaths.map(({ instance }) => instance),
    timesStored: timesStored(run.scene.stored ?? []),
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
    const lifecycle = {
      ...judgement,
      key,
      loss: 'loss' in judgement.outcome ? judgement.outcome.loss : undefined,
    };
    isAnyAstray ||= lifecycle.loss !== undefined && lifecycle.loss.cause !== lossCauses.crash;
    waits.take(judgement.trail);
    for (const { symptom, signs } of all) signs.add(key, symptom.inLifecycle?.(lifecycle, facts) ?? []);
  }
  return all.flatMap(({ name, symptom, signs }) =>
    findingsOf(name, [...signs.sightings, ...(symptom.inRun?.({ ...facts, waits, isAnyAstray }) ?? [])]),
  );
}
