import { causes, type Loss } from '../../ledger/outcome.js';
import type { SymptomName } from '../analysis/diagnosis/symptoms.js';
import { checksOf } from '../render/checks.js';
import type { Finding, OutputsReport, Report } from '../recording/report.js';
import { type Occasion, occasions } from './catalogue.js';

/** What a fault did: it made a message go round at a place, doubled an effect there, lost events, or changed an output. */
export type Harm =
  | { loopAt: string }
  | { doubledAt: string }
  | { loss: Loss; mistake?: Finding | undefined }
  | OutputsReport['fields'][number];

/**
 * These causes of a loss say what is wrong with the component, so they tell two bugs apart. The other causes only say
 * which fault revealed the loss, and one bug can show under several of them.
 */
const componentCauses: readonly string[] = [
  causes.noConsumer,
  causes.parked,
  causes.rejected,
  causes.invalid,
  causes.unroutable,
  causes.threw,
  causes.classicQueue,
  causes.neverConfirmed,
];
export const loopSymptoms: readonly string[] = ['poison message', 'cycle'] satisfies SymptomName[];

/** Each of these takes from a component the work that it has in hand, so one bug loses events under all of them. */
const interruptions = new Set<Occasion | undefined>(['death', 'connection', 'channel', 'cancel', 'broker']);

/** These symptoms name the mistake behind a loss, so all faults that bring one out at a component show the same bug. */
const mistakes = new Map<string, string>([
  ['dual write', ': it commits and publishes in two steps'],
  ['ack before commit', ''],
  ['early ack', ''],
] satisfies [SymptomName, string][]);

const mistakeBehind = ({ from, to, cause }: Loss, findings: readonly Finding[]): Finding | undefined =>
  componentCauses.includes(cause)
    ? undefined
    : [...mistakes.keys()]
        .flatMap((name) => findings.filter(({ symptom, at }) => symptom === name && [from, to].includes(at)))
        .at(0);

export const isLoop = ({ symptom }: Finding): boolean => loopSymptoms.includes(symptom);

export const isDeclaredCycle = ({ symptom }: Finding): boolean =>
  symptom === ('dead-letter cycle' satisfies SymptomName);

export function placeOf(harm: Harm): string {
  if ('field' in harm) return harm.component;
  return 'loss' in harm ? harm.loss.to : 'loopAt' in harm ? harm.loopAt : harm.doubledAt;
}

/**
 * Describes a bug. Faults that reveal the same bug give the same sentence, which is how they are grouped into one finding.
 * A component that stops consuming has a separate bug for each occasion, since each needs a handler of its own.
 */
export function causeOfHarm(harm: Harm, occasion: Occasion | undefined): string {
  if ('loopAt' in harm) return `A message goes round for ever at ${harm.loopAt}`;
  if ('doubledAt' in harm) return `Effects are doubled at ${harm.doubledAt}`;
  if ('field' in harm) return `${harm.field} at ${harm.component} is not what it is without faults`;
  if (harm.mistake) return `Events are lost in ${harm.mistake.at}${mistakes.get(harm.mistake.symptom)}`;
  const { from, to, cause } = harm.loss;
  const isTold = occasion !== undefined && (cause === causes.noConsumer || !interruptions.has(occasion));
  const when = isTold ? ` ${occasions[occasion === 'broker' ? 'connection' : occasion]}` : '';
  return `Events are lost ${from === to ? 'in' : 'on the way to'} ${to}${when}${componentCauses.includes(cause) ? `: ${cause}` : ''}`;
}

export function harmIn({ findings, losses: [loss], outputs }: Report): Harm | undefined {
  const loop = findings.find(isLoop);
  const doubled = findings.find(({ symptom }) => symptom === ('doubled effects' satisfies SymptomName));
  if (loop) return { loopAt: loop.at };
  if (loss) return { loss, mistake: mistakeBehind(loss, findings) };
  return doubled ? { doubledAt: doubled.at } : outputs?.fields[0];
}

/** Describes why a trial failed. */
export function causeOf(report: Report, occasion: Occasion | undefined): string {
  const harm = harmIn(report);
  const failed = checksOf(report).filter(({ result }) => result === 'fail');
  return harm
    ? causeOfHarm(harm, occasion)
    : `These checks fail: ${failed.map(({ name }) => name).join('; ')}`;
}
