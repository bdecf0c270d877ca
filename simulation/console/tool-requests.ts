import { messageOf } from '../../base/errors.js';
import { HttpError } from '../../runtime/http-server.js';

/** A request in the terms of the Tool's API. `url` is a path with its query, and has no leading slash. */
export interface ToolRequest {
  method: 'GET' | 'POST';
  url: string;
  body?: string | undefined;
}

const timeoutMs = 20_000;

/** The Tool does not accept requests from the console's pages directly, so the console asks it for them. */
export function askTool(
  address: string,
  token: string,
  { method, url, body }: ToolRequest,
): Promise<Response> {
  const target = new URL(url, `${address.replace(/\/$/, '')}/`);
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  return fetch(target, {
    method,
    headers,
    body,
    redirect: 'error',
    signal: AbortSignal.timeout(timeoutMs),
  }).catch((error: Error) => {
    throw new HttpError(
      503,
      `The Tool at ${target.origin} does not answer: ${messageOf(error.cause ?? error)}.`,
    );
  });
}
