import { createReadStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { InputError, messageOf } from '../../../base/errors.js';
import { type ServiceContext, startService } from './service.js';
import { describeExit } from '../processes/supervisor.js';
import type { SituationRecord } from '../../recording/manifest.js';

/** As a detector prints and publishes it. */
export interface SituationNews {
  situation: string;
  phase: 'begin' | 'end' | 'whole';
  id: string;
  start: number;
  time: number;
  key: object;
  values: object;
  action?: string;
}

const maxKept = 1000;
const stopGraceMs = 14_000;

/** Counts the situations of each rule, and keeps the first thousand. A repeat changes nothing. */
export class SituationBook {
  readonly records: SituationRecord[] = [];
  readonly counts: Record<string, { count: number; active: number }>;
  readonly #open = new Map<string, SituationRecord>();

  constructor(names: readonly string[]) {
    this.counts = Object.fromEntries(names.map((name) => [name, { count: 0, active: 0 }]));
  }

  take({ situation, phase, id, start, time, key, values, action }: SituationNews): void {
    const counts = Object.hasOwn(this.counts, situation) ? this.counts[situation] : undefined;
    const open = this.#open.get(id);
    if (!counts || (phase === 'end') !== (open !== undefined)) return;
    if (open) {
      open.toMs = time;
      this.#open.delete(id);
      counts.active--;
      return;
    }
    const record = { situation, fromMs: start, toMs: phase === 'whole' ? time : null, key, values, action };
    if (this.records.length < maxKept) this.records.push(record);
    if (phase === 'begin') this.#open.set(id, record);
    counts.count++;
    counts.active += Number(phase === 'begin');
  }
}

/** Starts a run's detector. The returned function stops it, and gives what it printed and what it may have missed. */
export async function startDetection(
  path: string,
  names: readonly string[],
  context: ServiceContext,
): Promise<() => Promise<{ book: SituationBook; problems: string[] }>> {
  // The situations come on its standard output, which is kept whole. Its summary is at the end of its log.
  const output = join(context.folder, 'situations.jsonl');
  const { service, log } = await startService(
    'detector',
    [...context.launchers.detector, path],
    {},
    context,
    { graceMs: stopGraceMs, output },
  );
  return async () => {
    const book = new SituationBook(names);
    const hadExited = service.exit !== undefined;
    await service.stop();
    let summary: { events: number; shortfalls: string[] } | undefined;
    try {
      for await (const line of createInterface(createReadStream(output)))
        book.take(JSON.parse(line) as SituationNews);
      const last = readFileSync(log, 'utf8')
        .split('\n')
        .findLast((line) => line.includes('"shortfalls":'));
      if (last !== undefined) summary = JSON.parse(last) as typeof summary;
    } catch (error) {
      throw new InputError(`Cannot read what the detector printed: ${messageOf(error)}`);
    }
    const { exit } = service;
    if (!summary || hadExited)
      return {
        book,
        problems: [
          `The detector ${exit ? describeExit(exit) : 'did not stop'} before it was done. See eventsim-detector.log.`,
        ],
      };
    return {
      book,
      problems: [
        ...(summary.events === 0 ? ['The detector got no event.'] : []),
        ...summary.shortfalls.map((each) => `The detector may have missed something. ${each}`),
      ],
    };
  };
}
