import { exitCodes, InputError } from '../base/errors.js';
import { quoted } from '../base/text.js';
import { parseDuration } from '../base/units.js';
import { discover, type DiscoverOptions } from '../simulation/discover/discover.js';
import { discoveryText } from '../simulation/discover/text.js';
import { progressOn } from '../simulation/render/progress.js';
import type { CommonOptions } from './options.js';
import { settingsFrom } from './settings.js';
import { inColour, print, printJson, programName } from './output.js';
import { withSession } from './with-session.js';

export interface DiscoverFlags extends CommonOptions, Omit<DiscoverOptions, 'forMs' | 'readyWithinMs'> {
  for?: string;
  readyWithin: string;
  json?: boolean;
}

function durationIn(flag: string, text: string): number {
  const ms = parseDuration(text);
  if (!ms) throw new InputError(`${flag}: ${quoted(text)} is not a duration. Write it like 30s or 2m.`);
  return ms;
}

export async function discoverScenario(flags: DiscoverFlags, signal: AbortSignal): Promise<number> {
  const forMs = flags.for === undefined ? undefined : durationIn('--for', flags.for);
  const readyWithinMs = durationIn('--ready-within', flags.readyWithin);
  const progress = progressOn(process.stderr);
  const discovery = await withSession(
    { settings: await settingsFrom(flags), signal, progress, isTerse: true },
    (session) => discover(session, { ...flags, forMs, readyWithinMs }, (line) => progress.say(line)),
  );
  if (flags.json) printJson(discovery);
  else print(`\n${discoveryText(discovery, inColour, programName)}`);
  return exitCodes[discovery.report.verdict];
}
