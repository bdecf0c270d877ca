import type { Report } from '../recording/report.js';

/** The words with which the verdict's line says what evidence it rests on. */
export const grounds: Record<Report['restsOn'], string> = {
  effects: 'rests on the store',
  acks: 'rests on acks, with no store checked',
  'effects and acks': 'rests partly on the store, and partly on acks',
};
