import { isUtf8 } from 'node:buffer';

/** Bytes as the text that they hold, since a binary column is often a message's body. Other bytes are given in hex. */
export const textOfBytes = (bytes: Buffer): string =>
  isUtf8(bytes) ? bytes.toString() : `\\x${bytes.toString('hex')}`;
