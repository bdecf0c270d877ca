import { createRequire } from 'node:module';

/**
 * Returns a function that loads one file of base/libraries/ on its first call. These libraries are large, and most
 * processes never need them: a lifecycle key that is a plain field needs no CEL, for example. `import()` would not do,
 * since some callers can't wait for a promise. The build makes a CommonJS bundle of each of those files.
 *
 *     import type * as Re2 from './libraries/re2.js';
 *     const re2 = onDemand<typeof Re2>('re2');
 */
export function onDemand<Library>(name: string): () => Library {
  let loaded: Library | undefined;
  return () => (loaded ??= createRequire(import.meta.url)(`../chunks/${name}.cjs`) as Library);
}
