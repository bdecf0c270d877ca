import { generateKeyPairSync, type KeyPairKeyObjectResult, privateDecrypt } from 'node:crypto';
import { ProtocolViolation } from '../dependency/byte-buffer.js';
import type { Link } from '../dependency/protocol.js';
import { headerBytes, marks, packet, Payload, sequenceOf } from './packets.js';

/** Enough for the 64 KiB of attributes that a client may send about itself, or for a Kerberos ticket. */
export const maxLoginBytes = 128 * 1024;
const nonceBytes = 20;
const fullAuthentication = Buffer.from([marks.moreData, 4]);
const unknownKey =
  "it encrypted its password with a key that it did not ask for. Let it ask for the server's public key, or put sslmode=disable in the dependency's URL";

/** Making a pair takes a moment, so there is one for the process, made when a client first asks. */
let keyPair: KeyPairKeyObjectResult | undefined;
const ownKeys = (): KeyPairKeyObjectResult =>
  (keyPair ??= generateKeyPairSync('rsa', { modulusLength: 2048 }));

export interface LoginOptions {
  nonce: Buffer;
  /** Whether the link to the server is encrypted. The client's never is. */
  usesTls: boolean;
  /** The client left when it was asked for its password, as those do that may not ask for the server's public key. */
  onKeyRefused: () => void;
}

/**
 * Passes on the packets of a login, or of a change of user. Two things differ if only the server's link has TLS.
 *
 * The request for TLS has used up a sequence id, so the server's ids are ahead of the client's. And where the server wants
 * the password itself, it expects it in the clear, while the client asks for an RSA key to encrypt it with. So the client
 * gets a key of ours, and the server gets the password inside TLS. It is not kept.
 */
export class Login {
  readonly #link: Link;
  readonly #options: LoginOptions;
  #nonce: Buffer;
  /** How far the server's sequence ids are ahead of the client's. */
  #lead: number;
  #stage: 'other' | 'passwordWanted' | 'keyGiven' = 'other';

  constructor(link: Link, options: LoginOptions) {
    this.#link = link;
    this.#options = options;
    this.#nonce = options.nonce;
    this.#lead = options.usesTls ? 1 : 0;
  }

  /** Returns whether the login is over, for better or worse. */
  fromServer(bytes: Buffer): boolean {
    const [mark, payload] = [bytes[headerBytes], bytes.subarray(headerBytes)];
    // A server whose client has hung up may still answer with an error.
    if (mark === marks.error) this.end();
    this.#stage = payload.equals(fullAuthentication) ? 'passwordWanted' : 'other';
    // 2 starts the next factor of a login that has several.
    if (mark === marks.end || mark === 2) {
      const request = new Payload(bytes);
      if (request.terminated() === 'sha256_password') this.#stage = 'passwordWanted';
      this.#nonce = Buffer.from(request.bytes(nonceBytes));
    }
    this.#link.toClient(packet(sequenceOf(bytes) - this.#lead, payload));
    const isOver = mark === marks.ok || mark === marks.error;
    if (isOver) this.#lead = 0;
    return isOver;
  }

  fromClient(bytes: Buffer): void {
    const [stage, payload] = [this.#options.usesTls ? this.#stage : 'other', bytes.subarray(headerBytes)];
    this.#stage = 'other';
    // sha256_password asks for the key with 1, and caching_sha2_password with 2.
    if (stage === 'passwordWanted' && payload.length === 1 && (payload[0] === 1 || payload[0] === 2)) {
      const key = ownKeys().publicKey.export({ type: 'spki', format: 'pem' });
      this.#link.toClient(packet(sequenceOf(bytes) + 1, Buffer.from([marks.moreData]), Buffer.from(key)));
      this.#lead -= 2;
      this.#stage = 'keyGiven';
      return;
    }
    // A password in the clear ends at its only zero byte, and the shortest ciphertext has 256 bytes.
    const isEncrypted =
      stage !== 'other' && payload.length >= 256 && payload.indexOf(0) !== payload.length - 1;
    const sent = stage === 'keyGiven' || isEncrypted ? this.#passwordIn(payload) : payload;
    this.#link.toServer(packet(sequenceOf(bytes) + this.#lead, sent));
  }

  end(): void {
    if (this.#stage === 'passwordWanted') this.#options.onKeyRefused();
  }

  #passwordIn(ciphertext: Buffer): Buffer {
    try {
      const scrambled = privateDecrypt(ownKeys().privateKey, ciphertext);
      return Buffer.from(scrambled.map((byte, at) => byte ^ (this.#nonce[at % nonceBytes] ?? 0)));
    } catch {
      throw new ProtocolViolation(unknownKey);
    }
  }
}
