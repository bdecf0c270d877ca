import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { Socket } from 'node:net';

/** Any read under /proc can fail, because a process may end during the search or belong to another user. */
function orUndefined<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const portOf = (address = ''): number => Number.parseInt(address.split(':')[1] ?? '', 16);

/** Returns the instance of this run whose process holds the other end of a loopback socket. It needs Linux's /proc. */
export function instanceBehind({ remotePort, localPort }: Socket, run: string): string | undefined {
  const sockets = ['tcp', 'tcp6']
    .flatMap((table) => orUndefined(() => readFileSync(`/proc/net/${table}`, 'utf8'))?.split('\n') ?? [])
    .map((line) => line.trim().split(/\s+/))
    .filter(([, local, remote]) => portOf(local) === remotePort && portOf(remote) === localPort)
    .map((columns) => `socket:[${columns[9]}]`);

  for (const pid of orUndefined(() => readdirSync('/proc'))?.filter((name) => /^\d+$/.test(name)) ?? []) {
    const variables = orUndefined(() => readFileSync(`/proc/${pid}/environ`, 'utf8'))?.split('\0') ?? [];
    const instance = variables.find((variable) => variable.startsWith('EVENTSIM_INSTANCE='));
    if (instance === undefined || !variables.includes(`EVENTSIM_RUN=${run}`)) continue;
    const targets = orUndefined(() => readdirSync(`/proc/${pid}/fd`))?.map((fd) =>
      orUndefined(() => readlinkSync(`/proc/${pid}/fd/${fd}`)),
    );
    if (sockets.some((socket) => targets?.includes(socket))) return instance.slice(instance.indexOf('=') + 1);
  }
  return undefined;
}
