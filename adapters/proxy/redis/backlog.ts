import type { Command } from './commands.js';

/** A command that was forwarded. */
interface Sent {
  command: Command;
  /** The error that the client is to get in place of the reply. */
  injected: Buffer | undefined;
  /** It is the first to be answered after a CLIENT REPLY OFF or SKIP. */
  followsSilence: boolean;
  next?: Sent;
}

const sizeOf = ({ operations }: Command): number => Math.max(1, operations.length);
const mayCommit = ({ isWrite, name }: Command): boolean => isWrite || name === 'EXEC';

/** The commands whose fate is open: those that await a reply, in order, and those that Redis has queued for an EXEC. */
export class Backlog {
  oldest: Sent | undefined;
  /** Undefined unless Redis has confirmed a MULTI. */
  transaction: Command[] | undefined;
  unansweredWrites = 0;
  #newest: Sent | undefined;
  #unansweredSize = 0;
  #queuedSize = 0;

  /** A command counts once for each of its keys. */
  get size(): number {
    return this.#unansweredSize + this.#queuedSize;
  }

  add(sent: Sent): void {
    if (this.#newest) this.#newest.next = sent;
    else this.oldest = sent;
    this.#newest = sent;
    this.#unansweredSize += sizeOf(sent.command);
    if (mayCommit(sent.command)) this.unansweredWrites++;
  }

  takeOldest(): Sent | undefined {
    const sent = this.oldest;
    if (!sent) return undefined;
    this.oldest = sent.next;
    if (!sent.next) this.#newest = undefined;
    this.#unansweredSize -= sizeOf(sent.command);
    if (mayCommit(sent.command)) this.unansweredWrites--;
    return sent;
  }

  queue(command: Command): void {
    this.transaction?.push(command);
    this.#queuedSize += sizeOf(command);
  }

  takeTransaction(): Command[] {
    const commands = this.transaction ?? [];
    [this.transaction, this.#queuedSize] = [undefined, 0];
    return commands;
  }
}
