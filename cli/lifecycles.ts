import { InputError } from '../base/errors.js';
import { counted, plain, plainJson, quoted } from '../base/text.js';
import type { LifecycleView } from '../ledger/trace/lifecycle-view.js';
import { settingsFrom } from './settings.js';
import { complain } from './output.js';
import { type SystemFlags, ToolClient } from './tool-client.js';

export interface LifecyclesFlags extends SystemFlags {
  tool?: string;
  outcome: string;
  from?: string;
  to?: string;
  cause?: string;
  since?: string;
  json?: boolean;
}

interface ListPage {
  items: LifecycleView[];
  next: string | null;
  forgotten: number;
  sampleOneIn: number;
}

const incomplete = 3;

/** A replay goes by this list, so a key is printed exactly or not at all. */
function lineOf(lifecycle: LifecycleView, isJson: boolean | undefined): string {
  if (isJson) return plainJson(JSON.stringify(lifecycle));
  if (plain(lifecycle.key) === lifecycle.key && !/[\r\n]/.test(lifecycle.key)) return lifecycle.key;
  throw new InputError(`The key ${quoted(lifecycle.key)} cannot stand on a line by itself. Use --json.`);
}

/** Prints the keys of the lifecycles that a Tool keeps, one to a line. Returns the exit code. */
export async function lifecycles(flags: LifecyclesFlags): Promise<number> {
  const { outcome, from, to, cause, since, run, json } = flags;
  const tool = new ToolClient(await settingsFrom({}, { toolUrl: flags.tool }));
  const path = await tool.lifecyclesPath(flags);
  // One that moves and stops again while we read is on two pages.
  const lines = new Map<string, string>();
  let [forgotten, sampleOneIn] = [0, 1];
  for await (const page of tool.pages<ListPage>(path, { outcome, from, to, cause, since, run })) {
    for (const lifecycle of page.items) lines.set(lifecycle.key, lineOf(lifecycle, json));
    forgotten = Math.max(forgotten, page.forgotten);
    sampleOneIn = page.sampleOneIn;
  }
  process.stdout.write([...lines.values()].map((line) => `${line}\n`).join(''));
  const gaps = [
    forgotten > 0 &&
      `This list may lack up to ${counted(forgotten, 'lifecycle')}, which the Tool no longer keeps.\n`,
    sampleOneIn > 1 && `This list is a sample: the Tool follows only one key in ${sampleOneIn}.\n`,
  ].filter(Boolean);
  if (gaps.length === 0) return 0;
  complain(gaps.join(''));
  return incomplete;
}
