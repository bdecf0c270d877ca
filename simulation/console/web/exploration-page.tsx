import type { VNode } from 'preact';
import type { Exploration, ExploredFinding, Result } from '../../explore/exploration.js';
import { gridOf, headlineOf, remarksOn, sizeOf } from '../../explore/wording.js';
import { FindingItems } from './finding-list.js';
import { time } from './format.js';
import { Badge, Card, DataTable } from './parts.js';

const tones: Record<Result, string> = {
  survived: 'pass',
  failed: 'fail',
  undecided: 'inconclusive',
  'not tried': '',
};
const fileOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

function FindingCard({ finding }: { finding: ExploredFinding }): VNode {
  const { cause, name, faults, scenario, recording, diagnosis, alsoBy } = finding;
  return (
    <Card title={cause}>
      <ul class="findings">
        <li>
          <strong>{name}</strong> <span class="hint">{sizeOf(finding)}</span>
          {faults.map((fault) => (
            <div>
              <code>{JSON.stringify(fault)}</code>
            </div>
          ))}
          <p>
            <a href={fileOf(scenario)}>{fileOf(scenario)}</a>, and{' '}
            <a href={`${fileOf(recording)}/report.html`}>its report</a>
          </p>
        </li>
        <FindingItems findings={diagnosis} />
        {alsoBy.length > 0 && <li>Also caused by {alsoBy.join('; ')}</li>}
      </ul>
    </Card>
  );
}

export function ExplorationPage({ exploration }: { exploration: Exploration }): VNode {
  const { verdict, name, findings, matrix, trials, elapsedMs, baseline } = exploration;
  const { components, rows } = gridOf(matrix);
  return (
    <div class="stack report">
      <section class={`card verdict ${verdict}`} aria-label="Verdict">
        <h1>
          <Badge tone={verdict}>{headlineOf(exploration)}</Badge> {name}{' '}
          <small>{`${trials} runs, ${time(elapsedMs)}`}</small>
        </h1>
        <ul>
          <li>
            <Badge tone={baseline.verdict} />{' '}
            <a href={`${fileOf(baseline.recording)}/report.html`}>without faults</a>
          </li>
          {remarksOn(exploration).map((note) => (
            <li>{note}</li>
          ))}
        </ul>
      </section>
      {rows.length > 0 && (
        <Card title="Single faults">
          <DataTable
            head={['Fault', ...components]}
            rows={rows.map(({ fault, cells }) => [
              fault,
              ...cells.map((cell) => cell && <Badge tone={tones[cell.result]}>{cell.result}</Badge>),
            ])}
          />
        </Card>
      )}
      {findings.map((finding) => (
        <FindingCard finding={finding} />
      ))}
    </div>
  );
}
