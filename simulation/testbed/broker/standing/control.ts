// How a run talks to `eventsim broker`: lines of JSON, over a socket in a folder that only their user can open. Whatever
// answers at a broker's address proves nothing, since a tunnel or another user's program may be there.
import { accessSync, constants, lstatSync, readdirSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { definitionsFile, policies } from '../../../scenario/definitions.js';
import type { Supervisor } from '../../processes/supervisor.js';

export const controlRequest = z.discriminatedUnion('do', [
  z.object({ do: z.literal('describe') }),
  z.object({ do: z.literal('definitions') }),
  /** `patterns` are those of the policies that the run will set. */
  z.object({ do: z.literal('borrow'), patterns: z.array(z.string()) }),
  z.object({ do: z.literal('setPolicies'), policies }),
  z.object({ do: z.literal('takeDown'), how: z.enum(['stop', 'kill']) }),
  z.object({ do: z.literal('bringBack') }),
  z.object({ do: z.literal('clear') }),
]);

export const controlReply = z.object({
  error: z.string().optional(),
  url: z.string().optional(),
  definitions: definitionsFile.optional(),
  /** Who else uses the broker, if that keeps it from being borrowed or cleared. */
  obstacle: z.string().optional(),
  /** A Tool or the like uses the broker. */
  isMonitored: z.boolean().optional(),
});

export type ControlRequest = z.output<typeof controlRequest>;
export type ControlReply = z.output<typeof controlReply>;

const maxLineLength = 64 * 2 ** 20;
const prefixFor = (port: string): string => `eventsim-broker-${port}-`;

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.R_OK | constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** `/tmp` comes first, because two shells may differ in their TMPDIR, and a socket's path must be short. */
const parents = (): string[] => [...new Set(['/tmp', tmpdir()])].filter(isWritable);

/** Where the broker at this port is to listen for runs. The supervisor removes the folder. */
export const newControlPath = (port: string, supervisor: Supervisor): string =>
  join(supervisor.temporaryFolder(parents()[0], prefixFor(port)), 'control');

function isOursAlone(folder: string): boolean {
  const stats = lstatSync(folder, { throwIfNoEntry: false });
  return stats?.isDirectory() === true && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0;
}

/** The sockets at which this user's broker on that port may be listening. */
export const controlPathsFor = (port: string): string[] =>
  parents()
    .flatMap((parent) =>
      readdirSync(parent).flatMap((name) => (name.startsWith(prefixFor(port)) ? join(parent, name) : [])),
    )
    .filter(isOursAlone)
    .map((folder) => join(folder, 'control'));

export function sendLine(socket: Socket, value: ControlRequest | ControlReply): void {
  if (socket.writable) socket.write(`${JSON.stringify(value)}\n`);
}

/** Calls `take` with each line. A line that is too long or malformed closes the socket. */
export function readLines<Value>(
  socket: Socket,
  schema: z.ZodType<Value>,
  take: (value: Value) => void,
): void {
  let rest = '';
  // A 'close' follows each error, and both sides act on that.
  socket.on('error', () => {});
  socket.setEncoding('utf8').on('data', (text: string) => {
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    if (rest.length > maxLineLength) socket.destroy();
    try {
      for (const line of lines) take(schema.parse(JSON.parse(line)));
    } catch {
      socket.destroy();
    }
  });
}
