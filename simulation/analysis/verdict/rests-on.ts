import type { Manifest } from '../../recording/manifest.js';
import type { Report } from '../../recording/report.js';

/** What a run's verdict rests on: the store of every end, the acks alone, or some of each. */
export function evidenceOf({ scene: { ends } }: Manifest): Report['restsOn'] {
  if (ends.every(({ store }) => store === null)) return 'acks';
  return ends.every(({ store, isShared }) => store !== null && !isShared) ? 'effects' : 'effects and acks';
}
