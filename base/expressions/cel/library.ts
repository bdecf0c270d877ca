import { createRequire } from 'node:module';
import type * as Cel from '@bufbuild/cel';
import type * as Extensions from '@bufbuild/cel/ext';
import type * as WellKnown from '@bufbuild/protobuf/wkt';
import type * as Re2 from 're2js';

/**
 * Loads a library on first use. The CEL libraries take a tenth of a second to load, and an application whose
 * lifecycle key is a plain field never needs them.
 */
function onDemand<Module>(name: string): () => Module {
  let loaded: Module | undefined;
  return () => (loaded ??= createRequire(import.meta.url)(name) as Module);
}

export const cel = onDemand<typeof Cel>('@bufbuild/cel');
export const extensions = onDemand<typeof Extensions>('@bufbuild/cel/ext');
export const wellKnownTypes = onDemand<typeof WellKnown>('@bufbuild/protobuf/wkt');
export const re2 = onDemand<typeof Re2>('re2js');
