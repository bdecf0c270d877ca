import { Session } from '../simulation/run/session.js';
import type { SessionOptions } from '../simulation/run/session-options.js';
import { launchers } from './launchers.js';
import { refuseWindows } from './platform.js';

/** Gives `use` a session, and afterwards stops all that the session started, even if `use` throws. */
export async function withSession<Result>(
  options: Omit<SessionOptions, 'launchers'>,
  use: (session: Session) => Promise<Result>,
): Promise<Result> {
  refuseWindows();
  const session = new Session({ ...options, launchers });
  try {
    return await use(session);
  } finally {
    await session.close();
  }
}
