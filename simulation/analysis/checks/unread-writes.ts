import type { Check } from './check.js';
import * as remedies from './remedies.js';

/** A store that is read from the proxy's writes is trusted only if the proxy could have seen them all. */
export const unreadWrites: Check = ({ manifest }) =>
  (manifest.scene.writtenStores ?? []).flatMap((store) =>
    store.problem === undefined
      ? []
      : { reason: store.problem, remedies: [remedies.byCommand(store, manifest)] },
  );
