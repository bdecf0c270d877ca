import type { CallError } from '../../../schemas/call-errors.js';
import { ByteBuffer } from '../dependency/byte-buffer.js';
import { clientStartedTls, startsTls } from '../dependency/plain-or-tls.js';
import type { Link, Operation, Reader } from '../dependency/protocol.js';
import { CommandScanner } from './command-scanner.js';
import { type Command, commandOf } from './commands.js';
import type { Replies } from './replies.js';
import { isAboutSubscriptions } from './subscriptions.js';
import { wordOf } from './writes.js';

const errors: Record<CallError<'redis'>, string> = {
  readonly: "READONLY You can't write against a read only replica.",
  oom: "OOM command not allowed when used memory > 'maxmemory'.",
  loading: 'LOADING Redis is loading the dataset in memory',
};
const errorNamed = (name: string): Buffer =>
  Buffer.from(`-${new Map(Object.entries(errors)).get(name) ?? errors.readonly}\r\n`);

/**
 * Redis gets this unknown command in place of one that is to fail. Its error keeps the place in the order of replies,
 * and makes Redis abort an open transaction, as the real error would.
 */
const standIn = Buffer.from('*1\r\n$14\r\nEVENTSIM-FAULT\r\n');

const reasons = {
  silence:
    'the client turned replies off around a transaction or a subscription. Leave CLIENT REPLY on while testing',
  takeover: 'the client used the connection for replication or for the script debugger',
};

/** A command that has been read, or whose start has, and is not yet forwarded in full. */
interface Current {
  command: Command;
  nextStep: 'request' | 'commit' | 'forward';
  injected?: Buffer;
}

/** Reads the client's commands, asks the faults about each, and forwards it. */
export class Requests implements Reader {
  readonly buffer = new ByteBuffer();
  readonly #link: Link;
  readonly #replies: Replies;
  #scanner = new CommandScanner(this.buffer);
  #current: Current | undefined;
  #isEncrypted: boolean | undefined;
  /** The writes since the client sent MULTI. Undefined outside a transaction. */
  #transaction: Operation[] | undefined;
  #replyMode: 'ON' | 'OFF' | 'SKIP' = 'ON';

  constructor(link: Link, replies: Replies) {
    this.#link = link;
    this.#replies = replies;
  }

  forwardNext(preferredBytes: number): number {
    if (this.buffer.bufferedBytes === 0) return 0;
    if ((this.#isEncrypted ??= this.#noticeTls()))
      return this.buffer.passOn(preferredBytes, (bytes) => this.#link.toServer(bytes));
    const scanner = this.#scanner;
    scanner.scan();
    if (!scanner.isWhole && !scanner.isLong) return 0;
    const current = (this.#current ??= {
      command: commandOf(scanner.arguments.length > 0 ? scanner.arguments : [''], this.#link),
      nextStep: 'request',
    });
    if (!this.#mayForward(current)) return 0;
    const bytes = scanner.take();
    if (!current.injected && bytes.length > 0) this.#link.toServer(bytes);
    if (scanner.isWhole) this.#finish(current);
    return bytes.length;
  }

  /** Redis does not run a command of which it has only a part. */
  end(): void {
    const current = this.#current;
    this.#current = undefined;
    if (current?.nextStep === 'forward' && current.command.operations.length > 0)
      this.#link.settle(current.command.operations, 'rolledBack');
  }

  #noticeTls(): boolean {
    if (!startsTls(this.buffer.at(0))) return false;
    this.#link.unreadable(clientStartedTls);
    this.#replies.stopPairing(clientStartedTls);
    return true;
  }

  /** Asks about each step until it has passed. Without pairing, an error could not be put in its place, so none is asked for. */
  #mayForward(current: Current): boolean {
    const { operations, name, isWrite } = current.command;
    if (!this.#replies.isPaired) current.nextStep = 'forward';
    if (current.nextStep === 'request') {
      const intervention = operations.length > 0 ? this.#link.before('request', operations) : undefined;
      if (intervention === 'hold') return false;
      current.nextStep = intervention ? 'forward' : 'commit';
      if (intervention) {
        this.#link.settle(operations, 'failed');
        current.injected = errorNamed(intervention.error);
        current.command = { ...current.command, operations: [], isWrite: false, mayBlock: false };
      }
    }
    if (current.nextStep === 'commit') {
      const writes = name === 'EXEC' ? this.#transaction : isWrite && !this.#transaction ? operations : [];
      if (writes?.length && this.#link.before('commit', writes) === 'hold') return false;
      current.nextStep = 'forward';
    }
    return true;
  }

  #finish({ command, injected }: Current): void {
    const words = this.#scanner.arguments;
    this.#scanner = new CommandScanner(this.buffer);
    this.#current = undefined;
    if (injected) this.#link.toServer(standIn);
    const { name, subcommand, operations } = command;
    const isReplySwitch = name === 'CLIENT' && subcommand === 'REPLY' && words.length === 3;
    const isAnswered = this.#followReplyMode(command, isReplySwitch ? wordOf(words[2]) : '');
    if (/^(P?SYNC|REPLCONF)$/.test(name) || (name === 'SCRIPT' && subcommand === 'DEBUG'))
      this.#replies.stopPairing(reasons.takeover);

    if (words.length === 0) return;
    if (isAnswered) this.#replies.expect(command, injected);
    else this.#replies.expectNone(command);

    if (/^(EXEC|DISCARD|RESET)$/.test(name) || !this.#replies.isPaired) this.#transaction = undefined;
    else if (name === 'MULTI') this.#transaction ??= [];
    else if (command.isWrite) for (const operation of operations) this.#transaction?.push(operation);
  }

  /** Follows CLIENT REPLY, and says whether Redis will answer the command. */
  #followReplyMode(command: Command, asked: string): boolean {
    const mode = this.#replyMode;
    const isSilencing = asked === 'OFF' || asked === 'SKIP';
    if (mode === 'ON' && !isSilencing) return true;
    const isRestoring = asked === 'ON' || (command.name === 'RESET' && mode === 'OFF');
    if (isRestoring) this.#replyMode = 'ON';
    else if (mode !== 'OFF') this.#replyMode = isSilencing ? asked : 'ON';
    // We learn of these changes of state from their replies, and cannot follow them without.
    const changesState = /^(MULTI|RESET|HELLO|MONITOR)$/.test(command.name) || isAboutSubscriptions(command);
    if (this.#transaction || (changesState && !isRestoring)) this.#replies.stopPairing(reasons.silence);
    return isRestoring;
  }
}
