import { type Fields, MalformedEvent } from '../event.js';

export const squidFields = [
  'time',
  'elapsedMs',
  'client',
  'result',
  'status',
  'size',
  'method',
  'url',
  'user',
  'hierarchy',
  'server',
  'contentType',
];

// No group can match the separator that follows it, so a hostile line can't make the pattern backtrack far.
const nativeFormat =
  /^(\d+(?:\.\d+)?) +(-?\d+) (\S+) ([^\s/]+)\/(\d+) (\d+) (\S+) (\S+) (\S+) ([^\s/]+)\/(\S+) (\S+)/;

const orNull = (text: string | undefined): string | null =>
  text === '-' || text === undefined ? null : text;

/** Parses a line of Squid's native access log. Fields after the tenth are ignored. */
export function readSquid(line: string): Fields {
  const parts = nativeFormat.exec(line) ?? nativeFormat.exec(line.trim().replace(/\s+/g, ' '));
  if (!parts) throw new MalformedEvent("it is not in Squid's native format");
  return {
    time: Math.round(Number(parts[1]) * 1000),
    elapsedMs: Number(parts[2]),
    client: parts[3],
    result: parts[4],
    status: Number(parts[5]) || null,
    size: Number(parts[6]),
    method: parts[7],
    url: parts[8],
    user: orNull(parts[9]),
    hierarchy: parts[10],
    server: orNull(parts[11]),
    contentType: orNull(parts[12]),
  };
}
