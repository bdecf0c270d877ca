import { ByteBuffer } from '../dependency/byte-buffer.js';
import type { Ending, Link, Operation, Reader } from '../dependency/protocol.js';
import { Backlog } from './backlog.js';
import { type Command, scripts } from './commands.js';
import { type Reply, ReplyScanner } from './reply-scanner.js';
import { isAboutSubscriptions, Subscriptions } from './subscriptions.js';

const maxBacklog = 250_000;

const reasons = {
  cluster:
    'the service is a Redis Cluster, whose clients connect straight to its nodes. Test with a single Redis server',
  sentinel:
    'the client asked Redis Sentinel for a server, and connects straight to it. Give the client the URL of the server itself',
  monitor: 'the client wrote on a connection that it had used for MONITOR. Use another connection for that',
  backlog: `more than ${maxBacklog} commands were waiting for a reply or an EXEC. Send them in smaller batches`,
  mismatch: 'the replies of Redis could not be matched to the commands',
};

const operationsOf = (commands: Command[]): Operation[] => commands.flatMap(({ operations }) => operations);
const isQueued = ({ type, text }: Reply): boolean => type === 'status' && text === 'QUEUED';

/** A script is not rolled back when it fails, so only an error that says it never ran rules out a write. */
function endingOfError({ name }: Command, { kind }: Operation, { text = '' }: Reply): Ending {
  const neverRan = text.startsWith(scripts.has(name) ? 'NOSCRIPT ' : 'ERR unknown command');
  return kind !== 'function' || neverRan ? 'failed' : 'unknown';
}

/**
 * Forwards what Redis sends, pairs each reply with its command, and settles the command's operations.
 *
 * Only replies decide whether a command was queued or run, because Redis may have refused the MULTI before it. If the
 * pairing can no longer be trusted, the replies pass unread from then on, and every write is `unknown`.
 */
export class Replies implements Reader {
  readonly buffer = new ByteBuffer();
  readonly #link: Link;
  readonly #scanner = new ReplyScanner(this.buffer);
  readonly #backlog = new Backlog();
  #subscriptions = new Subscriptions();
  #unpairedBecause: string | undefined;
  /** The last command that was forwarded is to get no reply. */
  #isSilent = false;
  readonly #reported = new Set<string>();

  constructor(link: Link) {
    this.#link = link;
  }

  get isPaired(): boolean {
    return this.#unpairedBecause === undefined;
  }

  /** A blocked pop is not waited for. If its link stayed open, it would take an element for a client that has gone. */
  get awaitsOutcome(): boolean {
    const { unansweredWrites, oldest, transaction } = this.#backlog;
    return unansweredWrites > 0 && !(oldest?.command.mayBlock && !transaction);
  }

  expect(command: Command, injected: Buffer | undefined): void {
    if (!this.isPaired) return this.#giveUpOn([command]);
    this.#backlog.add({ command, injected, followsSilence: this.#isSilent });
    this.#isSilent = false;
    if (this.#backlog.size > maxBacklog) this.stopPairing(reasons.backlog);
  }

  /** The client has asked Redis not to answer this command, so nobody learns what became of it. */
  expectNone(command: Command): void {
    if (!this.isPaired) return this.#giveUpOn([command]);
    this.#isSilent = true;
    this.#settle(command.operations, 'unknown');
  }

  /** The reason is reported only if there is a write, so a connection that only listens spoils no verdict. */
  stopPairing(reason: string): void {
    this.#unpairedBecause ??= reason;
    const commands = this.#backlog.takeTransaction();
    for (let sent; (sent = this.#backlog.takeOldest());) commands.push(sent.command);
    this.#giveUpOn(commands);
  }

  forwardNext(preferredBytes: number): number {
    if (!this.isPaired) return this.buffer.passOn(preferredBytes, (bytes) => this.#link.toClient(bytes));
    const { bytes, reply } = this.#scanner.next(preferredBytes, this.#backlog.transaction?.length ?? 0);
    const replacement = reply && this.#read(reply);
    if (bytes.length > 0) this.#link.toClient(replacement ?? bytes);
    return bytes.length;
  }

  end(): void {
    let isQueuing = this.#backlog.transaction !== undefined;
    const queued = this.#backlog.takeTransaction();
    for (let sent; (sent = this.#backlog.takeOldest());) {
      const { command } = sent;
      if (command.name === 'EXEC') this.#settle(operationsOf(queued.splice(0)), 'unknown');
      if (/^(EXEC|DISCARD|RESET)$/.test(command.name)) isQueuing = false;
      else if (isQueuing) queued.push(command);
      else this.#settle(command.operations, 'unknown');
    }
    this.#settle(operationsOf(queued), 'rolledBack');
  }

  /** Returns what the client is to get in place of the reply, if anything. */
  #read(reply: Reply): Buffer | undefined {
    const sent = this.#backlog.oldest;
    const sort = this.#subscriptions.sort(reply, sent?.command);
    if (sort === 'confirmed') this.#backlog.takeOldest();
    if (sort !== 'reply') return undefined;
    const isError = reply.type === 'error';
    if (isError && /^(MOVED|ASK|REDIRECT) /.test(reply.text ?? '')) this.#report(reasons.cluster);
    // Redis may say why it is about to close a connection without having been asked anything.
    if (!sent && isError && !this.#isSilent) return undefined;
    if (sent?.injected && isError && reply.text?.includes('unknown command'))
      return this.#backlog.takeOldest()?.injected;
    // An error after a silence may be the refusal of the CLIENT REPLY, in which case the silent commands are answered too.
    if (!sent || sent.injected || (sent.followsSilence && isError)) this.#mismatch();
    else {
      this.#backlog.takeOldest();
      if (this.#backlog.transaction) this.#readInTransaction(sent.command, reply);
      else this.#readAlone(sent.command, reply);
    }
    return undefined;
  }

  #readAlone(command: Command, reply: Reply): void {
    if (isQueued(reply) && !scripts.has(command.name)) return this.#mismatch([command]);
    const committed = this.#conclude([command], [reply]);
    if (committed.length > 0) this.#link.after('request', committed);
    this.#afterCommit(committed);
  }

  #readInTransaction(command: Command, reply: Reply): void {
    if (command.name === 'EXEC') return this.#readExec(reply);
    if (reply.type === 'error') return this.#settle(command.operations, 'failed');
    if (command.name === 'DISCARD' || command.name === 'RESET')
      this.#settle(operationsOf(this.#backlog.takeTransaction()), 'rolledBack');
    if (!isQueued(reply)) return void this.#conclude([command], [reply]);
    this.#backlog.queue(command);
    // Redis puts more items in the reply to the EXEC than it announces.
    if (isAboutSubscriptions(command)) this.stopPairing(reasons.mismatch);
    else if (command.operations.length > 0) this.#link.after('request', command.operations);
  }

  #readExec(reply: Reply): void {
    const commands = this.#backlog.takeTransaction();
    if (reply.type === 'nil' || reply.type === 'error') this.#settle(operationsOf(commands), 'rolledBack');
    else if (reply.type !== 'array' || reply.length !== commands.length) this.#mismatch(commands);
    else this.#afterCommit(this.#conclude(commands, reply.items));
  }

  /** Settles commands that ran as one, given the reply to each. Returns the operations that were committed. */
  #conclude(commands: Command[], replies: Reply[]): Operation[] {
    const ended: Record<Ending, Operation[]> = { committed: [], failed: [], unknown: [], rolledBack: [] };
    for (const [place, command] of commands.entries()) {
      const reply = replies[place];
      if (reply && reply.type !== 'error') this.#followState(command, reply);
      for (const [index, operation] of command.operations.entries()) {
        const isError = reply?.type === 'error';
        const change = !reply ? 'unknown' : isError ? undefined : command.changes[index]?.(reply);
        if (change !== 'unknown') operation.changedRows = change;
        const ending = change === 'unknown' ? 'unknown' : 'committed';
        ended[isError ? endingOfError(command, operation, reply) : ending].push(operation);
      }
    }
    for (const ending of ['failed', 'unknown', 'committed'] as const) this.#settle(ended[ending], ending);
    return ended.committed;
  }

  /** Notes what a command that succeeded did to the connection. */
  #followState({ name, subcommand }: Command, reply: Reply): void {
    if (name === 'MULTI') this.#backlog.transaction = [];
    else if (name === 'HELLO') this.#subscriptions.isResp3 = reply.type === 'map';
    else if (name === 'RESET') this.#subscriptions = new Subscriptions();
    else if (name === 'MONITOR') this.stopPairing(reasons.monitor);
    else if (name === 'SENTINEL') this.#report(reasons.sentinel);
    else if (name === 'CLUSTER' && /^(SLOTS|SHARDS|NODES)$/.test(subcommand)) this.#report(reasons.cluster);
  }

  #afterCommit(committed: Operation[]): void {
    const writes = committed.filter(({ kind }) => kind !== 'read');
    if (writes.length > 0) this.#link.after('commit', writes);
  }

  /** Earlier replies may have been paired wrongly too, so this is reported even if no write follows. */
  #mismatch(commands: Command[] = []): void {
    this.#report(reasons.mismatch);
    this.stopPairing(reasons.mismatch);
    this.#giveUpOn(commands);
  }

  #giveUpOn(commands: Command[]): void {
    if (commands.some(({ isWrite }) => isWrite)) this.#report(this.#unpairedBecause ?? reasons.mismatch);
    for (const { operations } of commands) this.#settle(operations, 'unknown');
  }

  #settle(operations: Operation[], ending: Ending): void {
    if (operations.length > 0) this.#link.settle(operations, ending);
  }

  #report(reason: string): void {
    if (!this.#reported.has(reason)) this.#link.unreadable(reason);
    this.#reported.add(reason);
  }
}
