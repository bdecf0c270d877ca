import { ByteBuffer, ProtocolViolation } from '../dependency/byte-buffer.js';
import type { Operation, Reader } from '../dependency/protocol.js';
import { injectedError } from './errors.js';
import { maxLoginBytes } from './login.js';
import { headerBytes, maxPayloadBytes, packet, payloadLengthAt } from './packets.js';
import type { Parts } from './parts.js';
import { type Request, requestFor } from './pipeline.js';
import type { Run } from './run.js';
import type { Command } from './session.js';
import type { SessionTransaction } from './session-transaction.js';

/**
 * A longer command is not collected: its start is read, and the rest passes as it comes. This leaves room below the 16 MiB
 * of one packet for what an injected error adds to a command.
 */
const maxReadBytes = 15 * 1024 * 1024;
const startBytes = 64 * 1024;
/** The most that a server's max_allowed_packet can be. */
const maxCommandBytes = 1024 * 1024 * 1024;

/** A command on its way past the faults. It is kept while one holds it, so that nothing is asked twice. */
interface Passage {
  command: Command;
  /** How much of it was read, and the length of the payload of its first packet. */
  bytes: number;
  length: number;
  /** How many of its runs have been asked about. */
  asked: number;
  /** The commits that it brings about, and that have not been asked about. */
  commits: (readonly Operation[])[];
  forecast?: SessionTransaction;
  failing?: Run;
}

/** The part of a long command, or of a file, that is not read. */
interface Rest {
  /** What is left of the present packet, and whether another follows it. */
  bytes: number;
  goesOn: boolean;
  totalBytes: number;
  request?: Request | undefined;
  /** If the command is dropped, what to send when its last byte has come. */
  standIn?: Buffer | undefined;
}

/** Reads what the client sends: it notes each command, and lets the faults have their say before it is forwarded. */
export class Requests implements Reader {
  readonly buffer = new ByteBuffer();
  readonly #parts: Parts;
  #passage: Passage | undefined;
  #rest: Rest | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  forwardNext(preferredBytes: number): number {
    if (this.#rest) return this.#passRest(this.#rest, preferredBytes);
    if (this.#passage) return this.#send(this.#passage);
    const { buffer } = this;
    const parts = this.#parts;
    const length = payloadLengthAt(buffer, 0);
    if (length === undefined) return 0;
    if (parts.isUploading) {
      parts.isUploading = length > 0;
      parts.isMidCommand = true;
      this.#rest = { bytes: headerBytes + length, goesOn: length === maxPayloadBytes, totalBytes: length };
      return this.#passRest(this.#rest, preferredBytes);
    }
    if (buffer.at(3) !== 0) return this.#passLogin(length);
    const bytes = headerBytes + (length > maxReadBytes ? startBytes : length);
    if (buffer.bufferedBytes < bytes) return 0;
    const command = parts.session.read(buffer.take(bytes), length <= maxReadBytes);
    return this.#send((this.#passage = { command, bytes, length, asked: 0, commits: [] }));
  }

  #passLogin(length: number): number {
    const { pipeline, login } = this.#parts;
    if (pipeline.head?.reply !== 'login')
      throw new ProtocolViolation('a command does not start with the sequence id 0');
    if (length > maxLoginBytes)
      throw new ProtocolViolation(`a packet of a login is longer than ${maxLoginBytes} bytes`);
    if (this.buffer.bufferedBytes < headerBytes + length) return 0;
    login.fromClient(this.buffer.take(headerBytes + length));
    return headerBytes + length;
  }

  #send(passage: Passage): number {
    const { link, pipeline, session } = this.#parts;
    const { command, bytes, length } = passage;
    const isAsked = link.mayIntervene && command.request?.reply === 'results';
    if (isAsked && !this.#ask(passage)) return 0;
    this.#passage = undefined;
    const { request } = command;
    const { failing } = passage;
    let standIn: Buffer | undefined;
    if (request && failing) {
      // The server would not have reached the statements after the one that fails.
      const [dropped, before] = [
        request.runs.slice(passage.asked),
        command.payloadBefore?.(failing) ?? session.emptyQuery(),
      ];
      for (const run of dropped) run.injectedError = failing.injectedError;
      standIn = packet(0, before, Buffer.from(injectedError(failing.injectedError ?? '').standIn));
      if (command.reset) {
        pipeline.push(requestFor('hidden'));
        link.toServer(command.reset);
      }
    }
    if (request) pipeline.push(request, isAsked ? passage.forecast : undefined);
    if (!standIn) link.toServer(command.forward());
    if (bytes < headerBytes + length) {
      const goesOn = length === maxPayloadBytes;
      this.#rest = { bytes: headerBytes + length - bytes, goesOn, totalBytes: length, request, standIn };
      this.#parts.isMidCommand = true;
    } else if (standIn) link.toServer(standIn);
    return bytes;
  }

  /** Returns false if a fault holds the command. A statement with no operation, such as BEGIN or SET, is no request step. */
  #ask(passage: Passage): boolean {
    const { link, pipeline } = this.#parts;
    const runs = passage.command.request?.runs ?? [];
    const forecast = (passage.forecast ??= pipeline.forecast());
    for (let run; !passage.failing && (run = runs[passage.asked]); passage.asked++) {
      const intervention = run.operations.length > 0 ? link.before('request', run.operations) : undefined;
      if (intervention === 'hold') return false;
      if (intervention) [run.injectedError, passage.failing] = [intervention.error, run];
      const writes = forecast.foresee(run);
      if (writes.length > 0) passage.commits.push(writes);
    }
    for (let writes; (writes = passage.commits[0]); passage.commits.shift())
      if (link.before('commit', writes) === 'hold') return false;
    return true;
  }

  #passRest(rest: Rest, preferredBytes: number): number {
    const { link } = this.#parts;
    if (rest.bytes === 0) {
      const length = payloadLengthAt(this.buffer, 0);
      if (length === undefined) return 0;
      if ((rest.totalBytes += length) > maxCommandBytes)
        throw new ProtocolViolation(
          `a command is longer than the ${maxCommandBytes} bytes that MySQL can take`,
        );
      [rest.bytes, rest.goesOn] = [headerBytes + length, length === maxPayloadBytes];
      if (rest.request) rest.request.packets++;
    }
    const bytes = this.buffer.passOn(Math.min(rest.bytes, preferredBytes), (piece) => {
      if (!rest.standIn) link.toServer(piece);
    });
    if ((rest.bytes -= bytes) > 0 || rest.goesOn) return bytes;
    if (rest.standIn) link.toServer(rest.standIn);
    this.#rest = undefined;
    this.#parts.isMidCommand = false;
    return bytes;
  }
}
