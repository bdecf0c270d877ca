// Is preloaded into each Node process of the command that drives an application. It turns connections to the application's
// ports towards the `RequestRecorder`, which reads from the Host header where they were meant to go.
import { Socket } from 'node:net';

const { searchParams } = new URL(import.meta.url);
const ports = (searchParams.get('from') ?? '').split(',');
const connect = Reflect.get(Socket.prototype, 'connect') as (...given: unknown[]) => Socket;

Socket.prototype.connect = function (this: Socket, ...given: unknown[]): Socket {
  // `net.connect` passes its arguments on as one list.
  const [options] = given.flat() as ({ host?: string; port?: unknown } | undefined)[];
  const isLocal = /^(localhost|127\.0\.0\.1|0\.0\.0\.0|::1)$/.test(options?.host ?? 'localhost');
  if (options && isLocal && ports.includes(String(options.port)))
    Object.assign(options, { host: '127.0.0.1', port: Number(searchParams.get('to')) });
  return connect.apply(this, given);
};
