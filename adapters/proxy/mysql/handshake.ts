// The server's greeting and the client's response, in which the two agree on the form of all later packets.
import { headerBytes, Payload } from './packets.js';

const capabilities = {
  /** MariaDB clears this to say that it has capabilities of its own. */
  mysql: 1 << 0,
  foundRows: 1 << 1,
  compress: 1 << 5,
  protocol41: 1 << 9,
  tls: 1 << 11,
  deprecateEof: 1 << 24,
  optionalMetadata: 1 << 25,
  zstd: 1 << 26,
  queryAttributes: 1 << 27,
};
const hidden = capabilities.compress | capabilities.optionalMetadata | capabilities.zstd;
const ofMariadb = { progress: 1, bulk: 4, extendedMetadata: 8, cacheMetadata: 16 };
/** Any other, such as a result for each row of a bulk, may change packets in a way that is not read here. */
const knownOfMariadb = Object.values(ofMariadb).reduce((all, each) => all | each);

/** The part of a response that is the same in a request for TLS. */
export const fixedResponseBytes = 32;
const [collationAt, mariadbFlagsAt] = [headerBytes + 8, headerBytes + 28];

export interface ServerVersion {
  isMariadb: boolean;
  /** As in an executable comment: 80400 for 8.4.0. */
  number: number;
}

/** What the two sides agreed on. */
export interface Agreement {
  version: ServerVersion;
  /** The server counts the rows that it found, and not only those that it changed. */
  countsFoundRows: boolean;
  hasEofPackets: boolean;
  hasQueryAttributes: boolean;
  cachesMetadata: boolean;
  isUtf8: boolean;
}

/** The ids below 256 of the collations of utf8mb3, utf8mb4 and binary. */
const isUtf8Collation = (id: number): boolean =>
  [33, 45, 46, 63, 76, 83, 255].includes(id) || (id >= 192 && id <= 247);

export const asksForTls = (response: Buffer): boolean =>
  (response.readUInt32LE(headerBytes) & capabilities.tls) !== 0;

export const isResponse = (response: Buffer): boolean =>
  response.length >= headerBytes + fixedResponseBytes &&
  (response.readUInt32LE(headerBytes) & capabilities.protocol41) !== 0;

export class Greeting {
  readonly isValid: boolean;
  /** The random bytes with which a password is scrambled. */
  readonly nonce: Buffer;
  readonly #packet: Buffer;
  readonly #version: ServerVersion;
  readonly #flags: number;
  readonly #mariadbFlags: number;
  readonly #flagsAt: number;

  constructor(bytes: Buffer) {
    const payload = new Payload(bytes);
    // MariaDB 10 puts 5.5.5 before its version, for the sake of old replicas.
    const version = payload.terminated().replace(/^5\.5\.5-/, '');
    const [major = 0, minor = 0, patch = 0] = version.split('.', 3).map((part) => parseInt(part) || 0);
    this.#version = { isMariadb: /mariadb/i.test(version), number: major * 10_000 + minor * 100 + patch };
    const nonceStart = payload.bytes(13).subarray(4, 12);
    this.#flagsAt = payload.offset;
    const low = payload.integer(2);
    payload.bytes(3);
    this.#flags = low | (payload.integer(2) << 16);
    payload.bytes(7);
    this.#mariadbFlags = payload.integer(4);
    this.isValid = bytes[headerBytes] === 10 && !payload.isShort && (low & capabilities.protocol41) !== 0;
    this.nonce = Buffer.concat([nonceStart, payload.bytes(12)]);
    this.#packet = bytes;
  }

  get offersTls(): boolean {
    return (this.#flags & capabilities.tls) !== 0;
  }

  get #hasMariadbFlags(): boolean {
    return (this.#flags & capabilities.mysql) === 0;
  }

  /** The greeting without the capabilities that would keep us from reading. Clients do without them. */
  forClient(keepsTls: boolean): Buffer {
    const bytes = Buffer.from(this.#packet);
    const flags = this.#flags & ~hidden & ~(keepsTls ? 0 : capabilities.tls);
    bytes.writeUInt16LE(flags & 0xffff, this.#flagsAt);
    bytes.writeUInt16LE(flags >>> 16, this.#flagsAt + 5);
    if (this.#hasMariadbFlags) bytes.writeInt32LE(this.#mariadbFlags & knownOfMariadb, this.#flagsAt + 14);
    return bytes;
  }

  /** The payload of a client's response. Some clients name capabilities that they were not offered, so those are cleared. */
  forServer(response: Buffer, usesTls: boolean): Buffer {
    const bytes = Buffer.from(response);
    const flags = (bytes.readInt32LE(headerBytes) & ~hidden) | (usesTls ? capabilities.tls : 0);
    bytes.writeInt32LE(flags, headerBytes);
    if (this.#hasMariadbFlags)
      bytes.writeInt32LE(bytes.readInt32LE(mariadbFlagsAt) & knownOfMariadb, mariadbFlagsAt);
    return bytes.subarray(headerBytes);
  }

  agreementWith(response: Buffer): Agreement {
    const own = response.readInt32LE(headerBytes);
    const has = (capability: number): boolean => (own & this.#flags & capability) !== 0;
    const hasMariadbFlags = this.#hasMariadbFlags && (own & capabilities.mysql) === 0;
    const mariadbFlags = hasMariadbFlags ? this.#mariadbFlags & response.readInt32LE(mariadbFlagsAt) : 0;
    return {
      version: this.#version,
      countsFoundRows: has(capabilities.foundRows),
      hasEofPackets: !has(capabilities.deprecateEof),
      hasQueryAttributes: has(capabilities.queryAttributes),
      cachesMetadata: (mariadbFlags & ofMariadb.cacheMetadata) !== 0,
      isUtf8: isUtf8Collation(response[collationAt] ?? 0),
    };
  }
}
