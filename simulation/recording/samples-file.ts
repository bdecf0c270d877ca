import { appendFileSync, createReadStream } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { ComponentReadings, Sample } from '../../constraints/variables.js';
import { unwritable, writeTextFile } from '../../base/files/text-file.js';
import { samplesFile, unlessCut } from './recording.js';

/**
 * Creates samples.jsonl, and returns a function that appends a sample. To keep the file small, a line has only the
 * components that changed since the line before.
 */
export function sampleWriter(folder: string, onError: (error: unknown) => void): (sample: Sample) => void {
  const path = join(folder, samplesFile);
  const written = new Map<string, string>();
  writeTextFile(path, '');
  return (sample) => {
    const changed = Object.entries(sample.components).filter(([name, readings]) => {
      const text = JSON.stringify(readings);
      return text !== written.get(name) && written.set(name, text);
    });
    try {
      appendFileSync(path, `${JSON.stringify({ ...sample, components: Object.fromEntries(changed) })}\n`);
    } catch (error) {
      onError(unwritable(path, error));
    }
  };
}

/** Calls `take` with each sample. If the file was cut short, it stops after the last whole line. */
export async function readSamples(folder: string, take: (sample: Sample) => void): Promise<void> {
  let components: Record<string, ComponentReadings> = {};
  const path = join(folder, samplesFile);
  try {
    for await (const line of createInterface(createReadStream(path))) {
      const sample = JSON.parse(line) as Sample;
      components = { ...components, ...sample.components };
      take({ ...sample, components });
    }
  } catch (error) {
    unlessCut(folder, samplesFile)(error);
  }
}
