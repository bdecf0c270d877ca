import { openPlainOrTls } from '../dependency/plain-or-tls.js';
import type { Conversation, Link, Protocol } from '../dependency/protocol.js';
import { Replies } from './replies.js';
import { Requests } from './requests.js';

export function followRedis(link: Link): Conversation {
  const replies = new Replies(link);
  const requests = new Requests(link, replies);
  return {
    toServer: requests,
    toClient: replies,
    get awaitsOutcome() {
      return replies.awaitsOutcome;
    },
    end() {
      replies.end();
      requests.end();
    },
  };
}

/** Redis and the servers that speak its protocol, in RESP2 and RESP3. */
export const redis: Protocol = () => (client, context) => openPlainOrTls(client, context, followRedis);
