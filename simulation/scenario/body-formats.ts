import { resolve } from 'node:path';
import { bodyCodec, protobuf } from '../../schemas/body-codec.js';
import { InputError, messageOf } from '../../base/errors.js';
import { nearest, quoted } from '../../base/text.js';
import { readTextFile } from '../../base/files/text-file.js';
import type { BodyFormat } from '../../schemas/generated.js';
import type { SystemSpec } from './system-section.js';

function protobufFormat(queue: string, path: string, message: string | undefined): BodyFormat {
  const { Root, Type, Namespace } = protobuf();
  const root = new Root().loadSync(path, { keepCase: true }).resolveAll();
  const typesIn = (space: object): string[] =>
    space instanceof Namespace
      ? [...(space instanceof Type ? [space.fullName.slice(1)] : []), ...space.nestedArray.flatMap(typesIn)]
      : [];
  const names = typesIn(root);
  const fitting = names.filter(
    (name) => message === undefined || name === message || name.endsWith(`.${message}`),
  );
  const [only] = fitting;
  if (only !== undefined && fitting.length === 1) {
    const type = root.lookupType(only);
    const inFile = type.parent instanceof Type ? [] : (type.parent?.nestedArray ?? []);
    const place = inFile
      .filter((each) => each instanceof Type && each.filename === type.filename)
      .indexOf(type);
    return { queue, format: 'protobuf', schema: JSON.stringify({ ...root.toJSON(), place }), message: only };
  }
  throw new Error(
    fitting.length > 1
      ? `say with message which of ${fitting.join(', ')} it is`
      : `it has no message ${quoted(message ?? '')}.${nearest(message ?? '', names)}`,
  );
}

/** Reads the schemas of `system.bodies`. Each is resolved with its imports, because adapters get it in a message and can't read our files. */
export function bodyFormatsOf({ bodies }: SystemSpec, folder: string): BodyFormat[] {
  return Object.entries(bodies).map(([queue, { avro, protobuf: proto, message }]) => {
    const file = avro ?? proto ?? '';
    const path = resolve(folder, file);
    const schema = readTextFile(path);
    try {
      const format =
        avro === undefined
          ? protobufFormat(queue, path, message)
          : { queue, format: 'avro' as const, schema, message: '' };
      bodyCodec(format);
      return format;
    } catch (error) {
      throw new InputError(`system.bodies.${queue}: ${file}: ${messageOf(error)}`);
    }
  });
}
