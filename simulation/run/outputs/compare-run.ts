import { openRecording } from '../../analysis/measures/open-recording.js';
import type { Manifest } from '../../recording/manifest.js';
import type { Workload } from '../../workload/workload.js';
import { type Outputs, outputsOf, type RawOutputs } from './outputs.js';

type Comparison = Manifest['comparison'];

/** Has a run's outputs compared with those of other runs, whose events may have had other keys. */
export async function compareRun(
  folder: string,
  { manifest, outputs }: { manifest: Manifest; outputs: RawOutputs },
  workload: Workload,
  compare: (outputs: Outputs) => Comparison | Promise<Comparison>,
): Promise<Comparison> {
  const judge = await openRecording(folder, manifest, { disruptions: manifest.upsets });
  const comparison = await compare(outputsOf(judge, outputs, workload.lastingNameOf));
  const keys = new Map([...workload.lastingNames].map(([key, name]) => [name, key]));
  return (
    comparison && {
      ...comparison,
      different: comparison.different.map(([name, ...rest]) => [keys.get(name) ?? name, ...rest]),
    }
  );
}
