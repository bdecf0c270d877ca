import { drawingOf } from '../simulation/render/trace-text.js';
import { traceOf } from '../simulation/analysis/measures/trace.js';
import { print, printJson } from './output.js';

export async function trace(folder: string, key: string, { json }: { json?: boolean }): Promise<void> {
  const found = await traceOf(folder, key);
  if (json) printJson(found);
  else print(drawingOf(found));
}
