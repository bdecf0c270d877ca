import { evidenceCase, suiteOf } from '../render/junit.js';
import type { Exploration } from './exploration.js';
import { explorationText } from './text.js';
import { headlineOf } from './wording.js';

/** A case for each fault that was tried at each component, and one for each finding. */
export function explorationJunit(exploration: Exploration, program: string): string {
  const { name, verdict, baseline, matrix, findings, elapsedMs } = exploration;
  const verdicts = { survived: 'pass', failed: 'fail', undecided: 'inconclusive' } as const;
  const cases = [
    {
      kind: 'faults',
      name: 'no fault',
      result: baseline.verdict,
      detail: 'It does not pass without faults.',
    },
    ...findings.map((finding) => ({
      kind: 'findings',
      name: finding.cause,
      result: 'fail' as const,
      detail: finding.name,
    })),
    ...matrix.flatMap(({ component, fault, result, reason = '' }) =>
      result === 'not tried'
        ? []
        : {
            kind: 'faults',
            name: `${fault} at ${component}`,
            result: verdicts[result],
            detail: reason || result,
          },
    ),
    evidenceCase(verdict === 'inconclusive' ? [`The search was ${headlineOf(exploration)}.`] : []),
  ];
  return suiteOf(name, cases, elapsedMs, explorationText(exploration, false, program));
}
