import { connectToService } from './opening.js';
import type { Protocol } from './protocol.js';

/** Passes the bytes of any other protocol unread. */
export const tcp: Protocol = () => async (_client, context) => ({ server: await connectToService(context) });
