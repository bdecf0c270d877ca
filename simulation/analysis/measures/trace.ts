import { InputError } from '../../../base/errors.js';
import { nearest, quoted } from '../../../base/text.js';
import { type Trace, traceFrom } from '../../../ledger/trace/trace.js';
import { cutShort, readManifest } from '../../recording/recording.js';
import { openRecording } from './open-recording.js';

const maxKeysCompared = 10_000;

/** Reads a recording, and traces the lifecycle with this key. Throws an InputError if there is none. */
export async function traceOf(folder: string, key: string): Promise<Trace> {
  const manifest = readManifest(folder);
  const judge = await openRecording(folder, manifest, { disruptions: manifest.upsets });
  const { context } = judge;
  const judgement = judge.judgementOf(key);
  if (!judgement && cutShort(folder, manifest).length > 0)
    throw new InputError(
      `The recording is cut short, and what is left of it has no lifecycle ${quoted(key)}.`,
    );
  if (!judgement) {
    const hint = context.ledger.has(key)
      ? ' Messages had that key, but no source of the run began them.'
      : nearest(key, [...context.ledger.keys()].slice(0, maxKeysCompared));
    throw new InputError(`No such event: the recording has no lifecycle ${quoted(key)}.${hint}`);
  }
  return traceFrom(key, judgement, context);
}
