/** The AMQP header that adapters add to each publish, so that a delivery can be traced back to it. */
export const originHeader = 'x-eventsim';

/** Who published a message, and the lifecycles that it belongs to. */
export interface Origin {
  run: string;
  incarnation: string;
  /** The number of the publisher's `sent` observation. */
  number: number;
  component: string;
  keys: readonly string[];
}

/**
 * The run id that an adapter gives a publish which was caused by a message from another run. No run counts such a
 * message.
 */
export const staleRun = '(stale)';

export const messageId = (incarnation: string, number: number): string => `${incarnation}:${number}`;

/**
 * A key that stands for all the keys of one message, when those are too many to list in its header. The message's
 * `sent` observation has the real keys. It starts with a NUL character, which no user's key may contain.
 */
export const bundleKey = (message: string): string => `\0${message}`;

export const isBundleKey = (key: string): boolean => key.startsWith('\0');

/**
 * The header is kept small, because all of a message's properties must fit in one AMQP frame, which may be only
 * 4,096 bytes.
 */
const maxHeaderBytes = 1024;

const maxBytesPerCharacter = 3;

/** The JSON around the number in the last header that was made. A process mostly has the same for all its publishes. */
let frame = { run: '', incarnation: '', component: '', before: '["","",', after: ',""' };

export function stampOrigin({ run, incarnation, number, component, keys }: Origin): {
  header: string;
  isBundled: boolean;
} {
  if (frame.incarnation !== incarnation || frame.component !== component || frame.run !== run) {
    const before = `${JSON.stringify([run, incarnation]).slice(0, -1)},`;
    frame = { run, incarnation, component, before, after: `,${JSON.stringify(component)}` };
  }
  const sender = frame.before + number + frame.after;
  let header = sender;
  for (const key of keys) header += `,${JSON.stringify(key)}`;
  header += ']';
  if (header.length * maxBytesPerCharacter <= maxHeaderBytes || Buffer.byteLength(header) <= maxHeaderBytes)
    return { header, isBundled: false };
  return {
    header: `${sender},${JSON.stringify(bundleKey(messageId(incarnation, number)))}]`,
    isBundled: true,
  };
}

const isText = (value: unknown): value is string => typeof value === 'string';

/** Nearly every header has one key, and no text that JSON escapes. This reads those faster than JSON.parse. */
const plainText = String.raw`"([^"\\\0-\x1f]*)"`;
const plainHeader = new RegExp(
  String.raw`^\[${plainText},${plainText},(0|[1-9]\d{0,13}),${plainText},${plainText}\]$`,
);

/** Parses the origin header. Any client can set it, so a malformed one is treated as absent. */
export function parseOrigin(header: unknown): Origin | undefined {
  if (!isText(header)) return undefined;
  const plain = plainHeader.exec(header) as [string, string, string, string, string, string] | null;
  if (plain)
    return {
      run: plain[1],
      incarnation: plain[2],
      number: Number(plain[3]),
      component: plain[4],
      keys: [plain[5]],
    };
  try {
    const fields = JSON.parse(header) as unknown[];
    const [run, incarnation, number, component] = fields;
    const keys = fields.slice(4);
    const fits = isText(run) && isText(incarnation) && isText(component) && keys.every(isText);
    if (!fits || typeof number !== 'number' || !Number.isInteger(number)) return undefined;
    return number >= 0 && number < 2 ** 50 ? { run, incarnation, number, component, keys } : undefined;
  } catch {
    return undefined;
  }
}
