import type { Conversation, Link } from '../dependency/protocol.js';
import { Backend } from './backend.js';
import { Frontend } from './frontend.js';
import { MessageStream } from './message-stream.js';
import type { Parts } from './parts.js';
import { Pipeline } from './pipeline.js';
import { Session } from './session.js';
import { Settings, type SqlReaders } from './settings.js';

/**
 * Follows a connection from the end of its startup packet on.
 *
 * The `Frontend` has the `Session` turn each of the client's messages into requests, and queues them in the `Pipeline`.
 * The server answers in the same order, so the `Backend` takes them off the queue one by one. For example, the Execute of
 * an INSERT is queued with its operation. Its CommandComplete gives the count of rows, and moves the operation to the
 * transaction. The ReadyForQuery that answers the Sync then says that the server is idle, so the row is committed.
 */
export function converse(link: Link, readers: SqlReaders, isReplication = false): Conversation {
  const settings = new Settings(readers);
  const pipeline = new Pipeline(link);
  const parts: Parts = {
    link,
    settings,
    session: new Session(link, settings),
    pipeline,
    isReplication,
    spareSyncs: 0,
  };
  const backend = new Backend(parts);
  return {
    toServer: new MessageStream(new Frontend(parts)),
    toClient: new MessageStream(backend),
    get awaitsOutcome() {
      return pipeline.awaitsOutcome;
    },
    end() {
      pipeline.end();
      backend.release();
    },
  };
}
