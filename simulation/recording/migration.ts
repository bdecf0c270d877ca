import type { ApplicationState, Manifest, RecordedState } from './manifest.js';

/** Format 1 had one store for all ends, and no way to tell a stated `acks: late` from its default. */
export interface ManifestOne extends Omit<Manifest, 'format' | 'scene' | 'spoiled' | 'isRestless'> {
  format: 1;
  scene: Omit<RecordedState, keyof ApplicationState> & { stored: string[] | null };
}

export function fromFormatOne({ scene: { stored, ...scene }, ...manifest }: ManifestOne): Manifest {
  return {
    ...manifest,
    format: 2,
    scene: {
      ...scene,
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
