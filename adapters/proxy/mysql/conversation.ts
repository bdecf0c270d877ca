import type { Conversation, Link } from '../dependency/protocol.js';
import type { Agreement } from './handshake.js';
import { Login, type LoginOptions } from './login.js';
import { Outcomes } from './outcomes.js';
import type { Parts } from './parts.js';
import { Pipeline, requestFor } from './pipeline.js';
import type { Readers } from './readers.js';
import { Replies } from './replies.js';
import { Requests } from './requests.js';
import { Session } from './session.js';
import { SessionTransaction } from './session-transaction.js';

/**
 * Follows a connection from the end of the client's response to the greeting on.
 *
 * `Requests` has the `Session` turn each command into a request, and queues it in the `Pipeline`. The server answers in the
 * same order, so `Replies` takes them off the queue one by one, and `Outcomes` settles their operations. For example, an
 * INSERT is queued with its operation. Its OK packet gives the count of rows and the status. If the status shows no open
 * transaction, the row is committed. Otherwise the operation waits in the `SessionTransaction`.
 */
export function converse(
  link: Link,
  readers: Readers,
  agreement: Agreement,
  options: LoginOptions,
): Conversation {
  const transaction = new SessionTransaction((operations, ending) => link.settle(operations, ending));
  const [pipeline, session, login] = [
    new Pipeline(transaction),
    new Session(link, readers, agreement),
    new Login(link, options),
  ];
  const parts: Parts = { link, login, session, pipeline, isUploading: false, isMidCommand: false };
  const outcomes = new Outcomes(link, session, pipeline, transaction);
  const replies = new Replies(parts, outcomes);
  pipeline.push(requestFor('login'));
  return {
    toServer: new Requests(parts),
    toClient: replies,
    get awaitsOutcome() {
      return replies.isAskingForStatus || pipeline.mayCommit;
    },
    end() {
      login.end();
      replies.release();
      outcomes.end();
    },
  };
}
