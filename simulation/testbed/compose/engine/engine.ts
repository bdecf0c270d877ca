import { existsSync } from 'node:fs';
import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type Docker from 'dockerode';
import { withTimeout } from '../../../../base/clock.js';
import { InputError, messageOf } from '../../../../base/errors.js';
import { redact } from '../../../../base/secrets.js';
import { outputOf } from '../file/compose-cli.js';
import { containerLibrary } from './library.js';

/** Docker or podman, behind Docker's API. */
export interface Engine {
  api: Docker;
  /** The value of DOCKER_HOST that leads to it. */
  host: string;
  socketPath: string;
  /** The processor that its containers run on, by Go's name for it. */
  arch: string;
}

const scheme = 'unix://';
const callTimeoutMs = 60_000;

/** Waits for the engine's answer. An error says what was asked, which completes "The container engine could not …". */
export const ask = <Answer>(
  what: string,
  call: Promise<Answer>,
  timeoutMs = callTimeoutMs,
): Promise<Answer> =>
  withTimeout(call, timeoutMs, 'It').catch((error: unknown) => {
    const reason = messageOf(error)
      .replace(/^\(HTTP code \d+\) [\w ]+ - /, '')
      .trim();
    throw new InputError(`The container engine could not ${what}: ${redact(reason)}`);
  });

/** A call that the engine never answers has timed out, and must not keep the program from exiting. */
class BackgroundAgent extends Agent {
  readonly #path: string;

  constructor(path: string) {
    super();
    this.#path = path;
  }

  override createConnection(): Socket {
    return connect(this.#path).unref();
  }
}

/** Makes a call that turns its connection into a stream. dockerode sends a body with it, which ends up in that stream. */
export async function hijack({ socketPath }: Engine, path: string): Promise<Socket> {
  const headers = { connection: 'Upgrade', upgrade: 'tcp', 'content-length': 0 };
  const call = request({ agent: new BackgroundAgent(socketPath), method: 'POST', path, headers }).end();
  const refusal = once(call, 'response').then(async ([response]) => {
    const { message } = (await json(response as IncomingMessage)) as { message?: string };
    throw new Error(message ?? 'It gave no reason.');
  });
  const [, socket, head] = (await Promise.race([once(call, 'upgrade'), refusal])) as [
    unknown,
    Socket,
    Buffer,
  ];
  if (head.length > 0) socket.unshift(head);
  return socket;
}

/** It looks where the `docker` command would, and then for podman's sockets. */
async function findHost(): Promise<string | undefined> {
  const { DOCKER_HOST, XDG_RUNTIME_DIR = '/run' } = process.env;
  if (DOCKER_HOST) return DOCKER_HOST;
  const format = '{{.Endpoints.docker.Host}}';
  const ofContext = (
    await outputOf(['docker', 'context', 'inspect', '--format', format]).catch(() => '')
  ).trim();
  if (ofContext !== '' && !ofContext.startsWith(scheme)) return ofContext;
  const socket = [
    ofContext.slice(scheme.length),
    '/var/run/docker.sock',
    join(homedir(), '.docker/run/docker.sock'),
    join(XDG_RUNTIME_DIR, 'podman/podman.sock'),
  ].find((path) => existsSync(path));
  return socket && scheme + socket;
}

export async function connectToEngine(): Promise<Engine> {
  const host = await findHost();
  const advice = 'Start Docker, or start `podman system service` and set DOCKER_HOST to its socket.';
  if (host === undefined)
    throw new InputError(`A compose file needs a container engine, and none was found. ${advice}`);
  if (!host.startsWith(scheme))
    throw new InputError(
      `The container engine must be on this machine, behind a unix:// socket, and ${redact(host)} is not. Set DOCKER_HOST to a local one.`,
    );
  const { Docker: Client } = containerLibrary();
  const socketPath = host.slice(scheme.length);
  const options = { socketPath, agent: new BackgroundAgent(socketPath) };
  const api = new Client(options);
  const { Arch: arch } = await withTimeout(api.version(), callTimeoutMs, 'It').catch((error: unknown) => {
    throw new InputError(`No container engine answers at ${host}: ${messageOf(error)}. ${advice}`);
  });
  return { api, host, socketPath, arch };
}

export const hasImage = ({ api }: Engine, image: string): Promise<boolean> =>
  ask('find an image', api.getImage(image).inspect()).then(
    () => true,
    () => false,
  );
