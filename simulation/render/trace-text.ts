import { type Outcome, partsOfSuccess } from '../../ledger/outcome.js';
import { plain } from '../../base/text.js';
import { addTo } from '../../base/sets.js';
import { ms } from './text-table.js';
import type { Trace, TraceStep } from '../../ledger/trace/trace.js';
import { stepWords } from './views.js';

const maxLines = 120;

export function inWords(outcome: Outcome): string {
  if (outcome.class === 'refused') return 'refused: it got no confirm or 2xx';
  if (outcome.class === 'succeeded') {
    const time = outcome.elapsedMs === undefined ? '' : ` in ${ms(outcome.elapsedMs)} ms`;
    return [`succeeded${time}`, ...partsOfSuccess.filter((part) => outcome[part])].join(', ');
  }
  const { from, to, cause } = outcome.loss;
  const name = outcome.class === 'neverEntered' ? 'never entered' : outcome.class;
  return `${name}, ${from === to ? `in ${from}` : `on ${from} → ${to}`}: ${cause}`;
}

function lineOf({ type, component, instance, route, facts, atMs, causes }: TraceStep): string {
  const who = instance.startsWith(component) ? instance : `${component} in ${instance}`;
  const all = [...(causes.length > 1 ? [`from ${causes.length} inputs`] : []), ...facts];
  const action = `${who} ${stepWords[type]} ${route}`;
  return `${action} at ${ms(Math.max(0, atMs))} ms${all.length > 0 ? `: ${all.join(', ')}` : ''}`;
}

/**
 * Draws the steps as a tree, each under its latest cause. Only a fork is indented, so a plain chain goes straight down.
 */
function treeOf(steps: readonly TraceStep[]): string[] {
  const effects = new Map<string | undefined, Set<TraceStep>>();
  for (const step of steps) addTo(effects, step.causes.at(-1), step);
  const lines: string[] = [];
  function draw(cause: string | undefined, indent: string): void {
    const below = [...(effects.get(cause) ?? [])];
    below.forEach((step, index) => {
      if (lines.length >= maxLines) return;
      const fork = index < below.length - 1 ? ['├─ ', '│  '] : ['└─ ', '   '];
      const [branch = '', more = ''] = below.length > 1 ? fork : [];
      lines.push(indent + branch + lineOf(step));
      draw(step.id, indent + more);
    });
  }
  draw(undefined, '  ');
  return lines.length < steps.length
    ? [...lines, `  and ${steps.length - lines.length} more, which --json gives`]
    : lines;
}

export function drawingOf({ key, outcome, steps, neverHappened, unmet }: Trace): string {
  const missed = [
    ...neverHappened.map(({ from, to }) => `  ${from} → ${to}`),
    ...unmet.map((end) => `  ${end} handles it`),
  ];
  const heading = outcome.class === 'unknown' ? 'Not seen to happen' : 'Never happened';
  const lines = [
    `${key}  ${inWords(outcome)}`,
    '',
    ...treeOf(steps),
    ...(missed.length > 0 ? ['', heading, ...missed] : []),
  ];
  return `${lines.map(plain).join('\n')}\n`;
}
