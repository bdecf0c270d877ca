import type { ApplicationState, Manifest, RecordedState } from './manifest.js';

/**
 * A manifest as release 1 wrote it. It had one store for all ends, and could not tell a stated `acks: late` from the
 * default.
 */
export interface ManifestOne extends Omit<Manifest, 'format' | 'scene' | 'spoiled' | 'isRestless'> {
  format: 1;
  scene: Omit<RecordedState, keyof ApplicationState> & { stored: string[] | null };
}

export function fromFormatOne({ scene: { stored, ...finalState }, ...manifest }: ManifestOne): Manifest {
  return {
    ...manifest,
    format: 2,
    scene: {
      ...finalState,
      stores: stored ? [{ keys: stored, parts: null }] : [],
      ends: manifest.rules.endsAt.map(() => ({
        store: stored ? 0 : null,
        isShared: manifest.rules.endsAt.length > 1,
        parts: null,
      })),
      accepted: null,
      lateAckers: [],
      producers: [],
    },
    spoiled: [],
    isRestless: false,
  };
}
