import { plain } from '../../../base/text.js';
import type { Check } from './check.js';
import * as remedies from './remedies.js';

/**
 * `discover` lists each store that may hold the work on the events, and that it could not make the scenario read. A run
 * would look the same if every write to such a store were lost.
 */
export const uncheckedStores: Check = ({ manifest }) =>
  (manifest.scene.uncheckedStores ?? []).map((store) => ({
    reason: `The scenario does not check ${plain(store)}, which may hold the work on the events.`,
    remedies: [
      { ...remedies.effects, purpose: 'Check that store, and take it off the list of unchecked ones' },
      { purpose: 'Or, if no event depends on those stores', under: 'lifecycle', line: 'unchecked: []' },
    ],
  }));
