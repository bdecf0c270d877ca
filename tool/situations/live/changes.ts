import { decode } from '../../../schemas/codec.js';
import { defaultMetamodel } from '../../../schemas/model/default.js';
import { Metamodel } from '../../../schemas/model/metamodel.js';
import { jsonOf } from '../../../schemas/model/values.js';
import { readMetamodelFiles } from '../../model/metamodels/files.js';

/**
 * Creates a function that turns a `Change` message from the Tool into JSON for the detector. A change from another
 * run gives an empty string. If the element's metamodel is not in `files` and is not the default one, `element` is
 * null.
 */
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
      // Any text that is not JSON will do here: the detector then counts the message as malformed.
      return 'no change';
    }
  };
}
