import { openPlainOrTls } from '../dependency/plain-or-tls.js';
import type { Conversation, Link, Protocol } from '../dependency/protocol.js';
import { Origin } from './origin.js';
import { Requests } from './requests.js';
import { Responses } from './responses.js';

/** `hangUp` ends the connection after an injected response, for a client that asked for that and may be waiting for it. */
export function followHttp(link: Link, origin: Origin, hangUp: () => void): Conversation {
  const responses = new Responses(link, origin, hangUp);
  return {
    toServer: new Requests(link, origin, responses),
    toClient: responses,
    get awaitsOutcome() {
      return responses.awaitsOutcome;
    },
    end: () => responses.end(),
  };
}

/** HTTP/1.1 and HTTP/1.0. */
export const http: Protocol = () => async (client, context) => {
  const origin = new Origin(context.address, client.localPort ?? 0);
  // The service answers our FIN with its own, which closes the client's side in the usual way.
  const hangUp = (): void => void opening.server.end();
  const opening = await openPlainOrTls(client, context, (link) => followHttp(link, origin, hangUp));
  return opening;
};
