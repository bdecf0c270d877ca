import { readTextFile } from '../base/files/text-file.js';
import { InputError } from '../base/errors.js';
import { quoted } from '../base/text.js';
import { pageOf } from '../simulation/render/page.js';
import { modelOf } from '../simulation/predict/pepa/model.js';
import { solve, type Sweep } from '../simulation/predict/pepa/solution.js';
import { parsePepa } from '../simulation/predict/pepa/syntax.js';
import { solutionText } from '../simulation/predict/pepa/text.js';
import { assignment, decimalIn } from './options.js';
import { writeOutputFile } from './output-file.js';
import { print, printJson } from './output.js';

export interface PepaFlags {
  set: string[];
  sweep?: string;
  plot?: string;
  transient?: string;
  maxStates?: number;
  json?: boolean;
}

const maxPoints = 200;

const isOurPlot = (text: string): boolean =>
  text.includes('<title>EventSim</title>') && text.includes('id="run">{"sweep":');

function valuesIn(text: string): number[] {
  const [from, to, points = 10, ...rest] = text
    .split(text.includes(':') ? ':' : ',')
    .map((part) => decimalIn('--sweep', part));
  if (!text.includes(':')) return [...new Set(text.split(',').map(Number))].sort((a, b) => a - b);
  if (
    from === undefined ||
    to === undefined ||
    to <= from ||
    rest.length > 0 ||
    !Number.isInteger(points) ||
    points < 2 ||
    points > maxPoints
  )
    throw new InputError(
      `--sweep: ${quoted(text)} is not FROM:TO:POINTS, rising, with 2 to ${maxPoints} points.`,
    );
  return Array.from({ length: points }, (_, index) =>
    Number((from + ((to - from) * index) / (points - 1)).toPrecision(12)),
  );
}

export function pepa(path: string, flags: PepaFlags): void {
  if (flags.plot !== undefined && flags.sweep === undefined)
    throw new InputError('--plot draws a sweep: give --sweep too.');
  const syntax = parsePepa(readTextFile(path), path);
  const given = new Map(
    flags.set
      .map((text) => assignment('--set', text))
      .map(([name, value]) => [name, decimalIn('--set', value)]),
  );
  const [rate, range] = flags.sweep === undefined ? [] : assignment('--sweep', flags.sweep);
  const values = range === undefined ? [] : valuesIn(range);
  const { maxStates } = flags;
  const time = flags.transient === undefined ? undefined : decimalIn('--transient', flags.transient);
  const solution = solve(modelOf(syntax, path, given), { maxStates, time });
  const sweep: Sweep | undefined = rate === undefined ? undefined : { rate, points: [] };
  for (const value of values) {
    const { states, deadlocks, throughput, utilization } = solve(
      modelOf(syntax, path, new Map(given).set(rate ?? '', value)),
      { maxStates },
    );
    sweep?.points.push({ value, states, deadlocks, throughput, utilization });
  }
  if (sweep && flags.plot !== undefined)
    writeOutputFile('--plot', flags.plot, pageOf({ sweep, model: path }), isOurPlot);
  if (flags.json) printJson({ ...solution, sweep });
  else print(solutionText(solution, sweep));
}
