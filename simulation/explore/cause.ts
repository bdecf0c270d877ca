import { causes } from '../../ledger/outcome.js';
import type { SymptomName } from '../analysis/diagnosis/symptoms.js';
import { checksOf } from '../render/checks.js';
import type { Report } from '../recording/report.js';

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
];
export const loopSymptoms: readonly string[] = ['poison message', 'cycle'] satisfies SymptomName[];

/**
 * Describes why a trial failed. Trials that fail from one bug give the same sentence, which is how they are grouped
 * into one finding.
 */
export function causeOf(report: Report): string {
  const loop = report.findings.find(({ symptom }) => loopSymptoms.includes(symptom));
  if (loop) return `A message goes round for ever at ${loop.at}`;
  const failed = checksOf(report).filter(({ result }) => result === 'fail');
  const [loss] = report.losses;
  if (loss)
    return `Events are lost ${loss.from === loss.to ? 'in' : 'on the way to'} ${loss.to}${componentCauses.includes(loss.cause) ? `: ${loss.cause}` : ''}`;
  return `These checks fail: ${failed.map(({ name }) => name).join('; ')}`;
}
