import { resolve } from 'node:path';
import { notARate, parseRate } from '../base/units.js';
import { InputError } from '../base/errors.js';
import { quoted } from '../base/text.js';
import { asPepa } from '../simulation/predict/as-pepa.js';
import { predict } from '../simulation/predict/predict.js';
import { profileOf } from '../simulation/predict/profile.js';
import { predictionText } from '../simulation/predict/text.js';
import { assignment } from './options.js';
import { writeOutputFile } from './output-file.js';
import { print, printJson } from './output.js';

export interface PredictFlags {
  rate?: string;
  instances: string[];
  concurrency: string[];
  pepa?: string;
  json?: boolean;
}

const maxCount = 10_000;

const countsIn = (flag: string, texts: readonly string[]): Map<string, number> =>
  new Map(
    texts.map((text) => {
      const [name, value] = assignment(flag, text);
      if (!/^\d+$/.test(value) || Number(value) < 1 || Number(value) > maxCount)
        throw new InputError(`${flag}: ${quoted(value)} is not a whole number from 1 to ${maxCount}.`);
      return [name, Number(value)];
    }),
  );

export async function predictFromRecording(folder: string, flags: PredictFlags): Promise<void> {
  const perSecond = flags.rate === undefined ? undefined : parseRate(flags.rate);
  if (flags.rate !== undefined && perSecond === undefined)
    throw new InputError(`--rate: ${notARate(flags.rate)}`);
  const question = {
    perSecond,
    instances: countsIn('--instances', flags.instances),
    concurrency: countsIn('--concurrency', flags.concurrency),
  };
  const { prediction, stations } = predict(await profileOf(resolve(folder)), question);
  if (flags.pepa !== undefined) {
    const model = asPepa(stations, prediction.rate);
    // Every model that EventSim writes begins with the same comment, which tells it from a user's own file.
    const comment = model.slice(0, model.indexOf('\n'));
    writeOutputFile('--pepa', flags.pepa, model, (earlier) => earlier.startsWith(comment));
  }
  if (flags.json) printJson(prediction);
  else print(predictionText(prediction));
}
