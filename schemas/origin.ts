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

export function stampOrigin({ run, incarnation, number, component, keys }: Origin): {
  header: string;
  isBundled: boolean;
} {
  const sender = [run, incarnation, number, component];
  const header = JSON.stringify([...sender, ...keys]);
  if (Buffer.byteLength(header) <= maxHeaderBytes) return { header, isBundled: false };
  return { header: JSON.stringify([...sender, bundleKey(messageId(incarnation, number))]), isBundled: true };
}

const isText = (value: unknown): value is string => typeof value === 'string';

/** Parses the origin header. Any client can set it, so a malformed one is treated as absent. */
export function parseOrigin(header: unknown): Origin | undefined {
  if (!isText(header)) return undefined;
  try {
    const [run, incarnation, number, component, ...keys] = JSON.parse(header) as unknown[];
    const fits = isText(run) && isText(incarnation) && isText(component) && keys.every(isText);
    if (!fits || typeof number !== 'number' || !Number.isInteger(number)) return undefined;
    return number >= 0 && number < 2 ** 50 ? { run, incarnation, number, component, keys } : undefined;
  } catch {
    return undefined;
  }
}
