import type { Link } from '../dependency/protocol.js';
import type { Pipeline } from './pipeline.js';
import type { Session } from './session.js';
import type { Settings } from './settings.js';

/** What the two directions of a connection share. */
export interface Parts {
  link: Link;
  settings: Settings;
  session: Session;
  pipeline: Pipeline;
  /** A connection that streams the write-ahead log, whose answers follow other rules. */
  isReplication: boolean;
  /** How many Syncs the server was taken to ignore. It does answer those that it had not read when their COPY failed. */
  spareSyncs: number;
}
