import type { Verdict } from '../../recording/report.js';

/**
 * Gives one verdict over the results of the expectations, constraints and health checks. `reasons` are the doubts about
 * the run as a whole. A proven failure outranks any doubt, and any doubt rules out a pass.
 */
export function verdictOf(results: readonly { result: Verdict }[], reasons: readonly string[]): Verdict {
  if (results.some(({ result }) => result === 'fail')) return 'fail';
  return reasons.length === 0 && results.every(({ result }) => result === 'pass') ? 'pass' : 'inconclusive';
}
