import type { VNode } from 'preact';
import type { Finding } from '../../recording/report.js';

/** The items of a list of findings. Those that share a symptom, its causes and a remedy make one item. */
export function FindingItems({ findings }: { findings: readonly Finding[] }): VNode {
  const groups = new Map<string, [Finding, ...Finding[]]>();
  for (const finding of findings) {
    const name = JSON.stringify([finding.symptom, finding.causes, finding.remedy]);
    groups.set(name, [...(groups.get(name) ?? []), finding]);
  }
  return (
    <>
      {[...groups.values()].map((group) => {
        const [{ symptom, causes, remedy, taxonomy = [] }] = group;
        return (
          <li>
            <strong>{symptom}</strong>{' '}
            {causes.length > 0 && <span class="hint">fits {causes.join(', ')}</span>}
            {group.map(({ evidence }) => (
              <div>{evidence}</div>
            ))}
            <p class="remedy">
              <b>Remedy:</b> {remedy}
            </p>
            {taxonomy.map(({ cause, inWords }, rank) => (
              <div class="hint">
                {rank === 0 ? 'Likeliest cause' : 'Or'}: <b>{cause}</b>. Source: {inWords.source}. Class:{' '}
                {inWords.class}.
              </div>
            ))}
          </li>
        );
      })}
    </>
  );
}
