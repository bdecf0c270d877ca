// Runs in a container, under the host name of a service that the run has replaced. It takes connections on the ports in its
// arguments, and carries each to the Simulation as one HTTP/2 stream over its own standard input and output. So no port of
// the host has to be open to containers. Its text is given to `node -e`, so it may import only Node's own modules.
import { once } from 'node:events';
import { connect, constants } from 'node:http2';
import { createServer, type Socket } from 'node:net';
import { Duplex } from 'node:stream';

const session = connect('http://eventsim', {
  createConnection: () => Duplex.from({ readable: process.stdin, writable: process.stdout }),
  maxSessionMemory: 1000,
  settings: { initialWindowSize: 2 ** 18 },
});
session.on('close', () => process.exit(0));

function carry(socket: Socket): void {
  const headers = { ':method': 'POST', from: socket.remoteAddress ?? '', port: socket.localPort };
  const stream = session.request(headers).on('error', () => {});
  socket.on('error', () => {}).pipe(stream);
  stream.on('data', (chunk: Buffer) => socket.destroyed || socket.write(chunk) || stream.pause());
  socket.on('drain', () => stream.resume());
  // What a client sent before it died is still passed on.
  socket.on('close', () => stream.end().resume());
  const isBroken = (): boolean => Boolean(stream.rstCode) && stream.rstCode !== constants.NGHTTP2_NO_ERROR;
  stream.on('end', () => isBroken() || socket.end());
  stream.on('close', () => isBroken() && !socket.destroyed && socket.resetAndDestroy());
}

await once(session, 'connect');
session.setLocalWindowSize(2 ** 24);
for (const port of process.argv.slice(1))
  await once(
    createServer({ allowHalfOpen: true, noDelay: true }, carry).listen(Number(port), '0.0.0.0'),
    'listening',
  );
// A stream with no port says that we are listening.
session
  .request({ ':method': 'POST' })
  .on('error', () => {})
  .end();
