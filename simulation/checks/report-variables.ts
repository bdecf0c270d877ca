import { emptyTally } from '../../ledger/outcome.js';
import { pathsIn } from '../../runtime/expression.js';
import { nearest, quoted } from '../../runtime/text.js';
import type { Measurements } from '../report/report.js';

export const reportVariableTypes: Record<keyof Measurements, string> = {
  lifecycles: 'map<string, dyn>',
  losses: 'list',
  faults: 'list',
  latency: 'dyn',
  components: 'map<string, dyn>',
  untracked: 'int',
  runTimeMs: 'dyn',
};

/** A misspelt field would otherwise show only after the run, as a check that could not be evaluated. */
export function unknownPathIn(source: string, components: readonly string[]): string | undefined {
  const latency = { mean: 0, p50: 0, p99: 0, max: 0 };
  const shape: Partial<Measurements> = {
    lifecycles: emptyTally(),
    latency,
    components: Object.fromEntries(
      components.map((name) => [name, { received: 0, sent: 0, untracked: 0, latency }]),
    ),
  };
  const paths = pathsIn(source, reportVariableTypes);
  if (paths.length === 0)
    return `${quoted(source)} reads nothing of the run, so it could not tell one run from another.`;
  for (const path of paths.filter(([root = '']) => root in shape)) {
    let value: unknown = shape;
    for (const [depth, part] of path.entries()) {
      const fields = Object.keys(value as object);
      if (!fields.includes(part))
        return `${path.slice(0, depth).join('.')} has no ${quoted(part)}.${nearest(part, fields)}`;
      value = (value as Record<string, unknown>)[part];
    }
  }
  return undefined;
}
