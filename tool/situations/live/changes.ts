import { decode } from '../../../schemas/codec.js';
import { defaultMetamodel } from '../../../schemas/model/default.js';
import { Metamodel } from '../../../schemas/model/metamodel.js';
import { jsonOf } from '../../../schemas/model/values.js';
import { readMetamodelFiles } from '../../model/metamodels/files.js';

/** Turns the Tool's changes into JSON. One of another run gives no text, and an element of a metamodel that we lack is null. */
export function changeReader(files: readonly string[], run: string): (content: Buffer) => string {
  const all = [
    defaultMetamodel,
    ...files.flatMap((path) => readMetamodelFiles(path)).map(({ descriptor }) => new Metamodel(descriptor)),
  ];
  return (content) => {
    try {
      const { payload, timeMs, run: own, ...change } = decode('Change', content);
      if (own !== run) return '';
      const element =
        all
          .find(({ label }) => label === change.metamodel)
          ?.classNamed(change.class)
          .decode(payload) ?? null;
      return jsonOf({ ...change, time: timeMs, element });
    } catch {
      // It is no JSON, so the detector counts it as malformed.
      return 'no change';
    }
  };
}
