import type { Check } from './check.js';
import * as remedies from './remedies.js';

/** If the run stopped watching while events or the store were still changing, it may have missed a later failure. */
export const notAtRest: Check = ({ manifest }) => {
  const reason =
    'The system had not come to rest when lifecycle.drain was up, so its events may still be lost or repeated.';
  return manifest.isRestless ? [{ reason, remedies: [remedies.longerDrain(manifest)] }] : [];
};
