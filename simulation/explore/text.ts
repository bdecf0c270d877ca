import { counted, plain, seconds } from '../../base/text.js';
import { clip } from '../render/checks.js';
import { findingText } from '../render/finding-text.js';
import { nearby, summaryOf } from '../render/summary.js';
import { table } from '../render/text-table.js';
import type { Exploration, ExploredFinding } from './exploration.js';
import { gridOf, headlineOf, remarksOn, sizeOf } from './wording.js';

const componentsAcross = 6;

const findingLines = (finding: ExploredFinding, index: number, program: string): string[] => [
  '',
  `${index + 1}. ${finding.cause}`,
  `   ${finding.name}: ${sizeOf(finding)}`,
  ...finding.diagnosis
    .slice(0, 2)
    .flatMap(findingText)
    .map((line) => `   ${line}`),
  ...(finding.alsoBy.length > 0 ? [`   Also caused by ${finding.alsoBy.join('; ')}`] : []),
  `   ${program} run ${nearby(finding.scenario).replace(/^.*[^\w./-].*$/s, (path) => `'${path.replaceAll("'", "'\\''")}'`)}`,
];

function matrixLines({ matrix }: Exploration): string[] {
  const { components, rows } = gridOf(matrix);
  return Array.from({ length: Math.ceil(components.length / componentsAcross) }, (_, block) => {
    const part = <Item>(items: Item[]): Item[] =>
      items.slice(block * componentsAcross, (block + 1) * componentsAcross);
    const lines = rows.map(({ fault, cells }) => [
      `  ${fault}`,
      ...part(cells).map((cell) => (cell?.result === 'failed' ? 'FAILED' : (cell?.result ?? ''))),
    ]);
    return [
      '',
      ...table([
        ['Faults', ...part(components).map(clip)],
        ...lines.filter((cells) => cells.slice(1).some(Boolean)),
      ]),
    ];
  }).flat();
}

export function explorationText(exploration: Exploration, inColour: boolean, program: string): string {
  const { name, findings, baseline, trials, elapsedMs, folder } = exploration;
  if (baseline.verdict !== 'pass')
    return `${summaryOf(baseline, inColour)}\nIt does not pass without faults, so none was tried.\n`;
  const lines = [
    `${headlineOf(exploration).toUpperCase()}  ${name} (${counted(trials, 'run')}, ${seconds(elapsedMs)})`,
    ...findings.flatMap((finding, index) => findingLines(finding, index, program)),
    ...matrixLines(exploration),
    '',
    ...remarksOn(exploration),
    '',
    `exploration.html, the scenarios and their recordings: ${nearby(folder)}`,
  ];
  return `${lines.map(plain).join('\n')}\n`;
}
