import type { Command } from './commands.js';
import type { Reply } from './reply-scanner.js';

const subscribing = /^([PS]?)(UN)?SUBSCRIBE$/;

export const isAboutSubscriptions = ({ name }: Command): boolean => subscribing.test(name);

/**
 * Tells the messages of pub/sub from replies. Redis confirms a SUBSCRIBE once for each channel, and an UNSUBSCRIBE that
 * names no channel once for each that it ends. In RESP2 all of these are plain arrays, like the reply to an LRANGE.
 */
export class Subscriptions {
  isResp3 = false;
  #channels = 0;
  #patterns = 0;
  #shards = 0;
  /** How many confirmations the oldest unanswered command has had. */
  #confirmations = 0;

  /** Says whether a reply is an ordinary one, the last confirmation of the oldest unanswered command, or neither. */
  sort(reply: Reply, oldest: Command | undefined): 'reply' | 'confirmed' | 'aside' {
    const isAwaited = oldest !== undefined && isAboutSubscriptions(oldest);
    const mayBeArray = !this.isResp3 && (isAwaited || this.#channels + this.#patterns + this.#shards > 0);
    if (reply.type !== 'push' && !(reply.type === 'array' && mayBeArray)) return 'reply';
    const word = reply.items[0]?.text?.toUpperCase() ?? '';
    const family = subscribing.exec(word)?.[1];
    if (family === undefined) return reply.type === 'push' || word.endsWith('MESSAGE') ? 'aside' : 'reply';
    const left = this.#count(family, Number(reply.items[2]?.text));
    if (word !== oldest?.name) return 'aside';
    if (oldest.argumentCount > 0 ? ++this.#confirmations < oldest.argumentCount : left > 0) return 'aside';
    this.#confirmations = 0;
    return 'confirmed';
  }

  /** Redis gives one total for channels and patterns, and another for shard channels. */
  #count(family: string, total: number): number {
    if (family === 'S') return (this.#shards = total);
    if (family === 'P') return (this.#patterns = total - this.#channels);
    return (this.#channels = total - this.#patterns);
  }
}
