import { createHash, timingSafeEqual } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import { InputError, messageOf } from '../base/errors.js';
import { Refusal } from '../schemas/model/element-class.js';
import { jsonOf } from '../schemas/model/values.js';
import type { Settings } from './settings.js';

export type HttpSettings = Pick<Settings, 'host' | 'port' | 'token' | 'allowedHosts'>;

/**
 * A route throws this to answer with an HTTP status. The server sends it in the same JSON form as every other
 * error.
 */
export class HttpError extends Error {
  readonly statusCode: number;
  readonly details: readonly string[];

  constructor(statusCode: number, message: string, details: readonly string[] = []) {
    super(message);
    this.statusCode = statusCode;
    this.details = details;
  }
}

const maxBodyBytes = 8 * 2 ** 20;

const isLoopback = (host: string): boolean => /^(localhost|127(\.\d+){3}|::1)$/i.test(host);
const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Refuses a request that a web page on another site could have made the user's browser send. */
function checkRequest({ headers, method }: FastifyRequest, settings: HttpSettings): void {
  const name = URL.parse(`http://${headers.host}`)?.hostname.replace(/^\[|\]$/g, '') ?? '';
  const names = ['localhost', hostname(), settings.host, ...settings.allowedHosts.split(',')].map((each) =>
    each.trim().toLowerCase(),
  );
  // This prevents DNS rebinding, in which another site's name is made to resolve to this server. An IP address
  // can't be used that way, so any is allowed.
  if (name === '' || (!isIP(name) && !names.includes(name)))
    throw new HttpError(
      403,
      'That is not a name of this server. To allow it, add it to EVENTSIM_ALLOWED_HOSTS.',
    );
  const isForeign =
    headers.origin === undefined
      ? method !== 'GET' && ['cross-site', 'same-site'].includes(String(headers['sec-fetch-site']))
      : URL.parse(headers.origin)?.host !== headers.host;
  if (isForeign) throw new HttpError(403, 'Pages of other origins may not use this server.');
}

/**
 * Checks the token, if the server has one. It comes as a bearer token or, from a browser, as the password of Basic
 * authentication.
 */
function checkToken({ headers: { authorization = '' } }: FastifyRequest, token: string): void {
  const [scheme = '', credentials = ''] = authorization.split(' ');
  const given =
    scheme.toLowerCase() === 'basic'
      ? Buffer.from(credentials, 'base64')
          .toString()
          .replace(/^[^:]*:/, '')
      : credentials;
  if (token !== '' && !timingSafeEqual(digest(given), digest(token)))
    throw new HttpError(401, 'Give the token, as `Authorization: Bearer TOKEN` or as the password.');
}

function answerError(error: unknown, _request: FastifyRequest, reply: FastifyReply): void {
  const { statusCode = 500, details = [] } = error as Partial<HttpError>;
  const status = error instanceof InputError || error instanceof Refusal ? 422 : statusCode;
  const [message = '', ...more] = messageOf(error).split('\n');
  if (status === 401) reply.header('www-authenticate', 'Basic realm="EventSim"');
  const body = { status, title: STATUS_CODES[status], message, details: [...more, ...details] };
  void reply
    .code(status)
    .type('application/json')
    .send(JSON.stringify({ error: body }));
}

/**
 * Creates the HTTP server on which the Tool, the console and the metrics endpoints add their routes. Before any
 * route runs, it refuses a request for an unknown host name, one from a page of another origin, and one without the
 * token if a token is set. It also gives every error the same JSON form. Listening beyond loopback requires a
 * token.
 *
 *     const server = guardedServer(settings);
 *     server.get('/healthz', () => ({ ok: true }));
 *     const url = await listen(server, settings);
 */
export function guardedServer(settings: HttpSettings): FastifyInstance {
  if (!isLoopback(settings.host) && settings.token === '')
    throw new InputError(
      `To listen on ${settings.host}, which others can reach, set EVENTSIM_TOKEN. \`openssl rand -hex 16\` makes one.`,
    );
  const server = fastify({
    requestTimeout: 30_000,
    forceCloseConnections: true,
    bodyLimit: maxBodyBytes,
    routerOptions: { maxParamLength: 10_000 },
    frameworkErrors: answerError,
  });
  server.addHook('onRequest', async (request, reply) => {
    reply.header('x-content-type-options', 'nosniff');
    checkRequest(request, settings);
    checkToken(request, settings.token);
  });
  server.setReplySerializer(jsonOf);
  server.setErrorHandler(answerError);
  server.setNotFoundHandler(({ method, url }) => {
    throw new HttpError(404, `There is no ${method} ${url.replace(/\?.*/s, '')}.`);
  });
  return server;
}

/** Starts the server, and returns its URL. */
export function listen(
  server: FastifyInstance,
  { host, port }: Pick<Settings, 'host' | 'port'>,
): Promise<string> {
  return server.listen({ host, port }).catch((error: unknown) => {
    throw new InputError(`Cannot listen: ${messageOf(error)}. Choose another port.`);
  });
}
