import type { Link } from '../dependency/protocol.js';
import type { Login } from './login.js';
import type { Pipeline } from './pipeline.js';
import type { Session } from './session.js';

/** What the readers of the two directions share. */
export interface Parts {
  link: Link;
  login: Login;
  session: Session;
  pipeline: Pipeline;
  /** The server has asked for the file of a LOAD DATA LOCAL, so the client's packets are no commands until an empty one. */
  isUploading: boolean;
  /** Only a part of a command has been forwarded, so no other may be sent. */
  isMidCommand: boolean;
}
