import { seconds } from '../../base/text.js';
import type { ConstraintReport, Report, Verdict } from '../recording/report.js';

/** The result of an expectation, a constraint or a health check, in words that every kind of output shares. */
export interface CheckResult {
  kind: 'expectation' | 'constraint' | 'health';
  name: string;
  result: Verdict;
  detail: string;
}

const maxValueLength = 60;
const intervalsShown = 3;

export const clip = (text: string): string =>
  text.length > maxValueLength ? `${text.slice(0, maxValueLength - 1)}…` : text;

export const constraintName = (component: string | null, expression: string): string =>
  `${component ?? 'system'}: ${expression}`;

const valuesOf = (observed: Record<string, unknown>): string =>
  Object.entries(observed)
    .map(([path, value], _, all) => `${all.length > 1 ? `${path} = ` : ''}${clip(JSON.stringify(value))}`)
    .join(', ');

function violationsOf({ violations, violationCount, reason }: ConstraintReport): string {
  const shown = violations
    .slice(0, intervalsShown)
    .map(({ fromMs, toMs }) => `from ${seconds(fromMs)} to ${toMs === null ? 'the end' : seconds(toMs)}`);
  const more = violationCount > shown.length ? ` and ${violationCount - shown.length} more` : '';
  const [first] = violations;
  if (!first) return reason ?? 'held throughout';
  return `violated ${shown.join(', ')}${more}; observed ${valuesOf(first.observed)}${reason ? `, but ${reason}` : ''}`;
}

export function checksOf({ expectations, constraints, health }: Report): CheckResult[] {
  return [
    ...expectations.map(({ expression, result, observed, reason }): CheckResult => {
      const detail = `observed ${valuesOf(observed)}${reason ? `, but ${reason}` : ''}`;
      return { kind: 'expectation', name: expression, result, detail };
    }),
    ...constraints.map((constraint): CheckResult => {
      const name = constraintName(constraint.component, constraint.expression);
      return { kind: 'constraint', name, result: constraint.result, detail: violationsOf(constraint) };
    }),
    ...health.map(({ check, result, reason }): CheckResult => {
      const detail = reason === undefined ? 'healthy after healing' : `after healing, ${reason}`;
      return { kind: 'health', name: check, result, detail };
    }),
  ];
}
