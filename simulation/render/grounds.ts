import type { Report } from '../recording/report.js';

/** What a verdict rests on, in the words of its own line. */
export const grounds: Record<Report['restsOn'], string> = {
  effects: 'rests on the store',
  acks: 'rests on acks, with no store checked',
  'effects and acks': 'rests partly on the store, and partly on acks',
};
