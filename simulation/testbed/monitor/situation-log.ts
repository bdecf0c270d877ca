import type { SituationRecord } from '../../recording/manifest.js';

/** The beginning or end of a situation, or a whole one, as the detector prints and publishes it. */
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

/** Counts the situations of each rule, and keeps the first thousand. A beginning or an end that comes twice counts once. */
export class SituationLog {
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
