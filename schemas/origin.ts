export const originHeader = 'x-eventsim';

/** Who published a message, and the lifecycles that it belongs to. */
export interface Origin {
  run: string;
  incarnation: string;
  /** The number of the `sent` observation. */
  number: number;
  component: string;
  keys: readonly string[];
}

/** The run of a message that is to count in none. */
export const staleRun = '(stale)';

export const maxKeyLength = 512;

export const messageId = (incarnation: string, number: number): string => `${incarnation}:${number}`;

/** Stands for all the keys of a message that has too many to list in a header. No user's key has a NUL. */
export const bundleKey = (message: string): string => `\0${message}`;

export const isBundleKey = (key: string): boolean => key.startsWith('\0');

/** All of a message's properties must fit one frame, which may be as small as 4,096 bytes. */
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

/** Anyone can write a header, so one that is not ours counts as absent. */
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
