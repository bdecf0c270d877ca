import parse from 'parse-duration';
import { quoted } from './text.js';

const term = /(\d+(?:\.\d+)?|^\.\d+) ?([a-z]+) ?/gi;
const unit = /^(ms|msecs?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)$/i;

/** Durations are limited to 24 days, because a Node timer fires at once if it is set to more than 24.8 days. */
const maxDurationMs = 24 * 24 * 3_600_000;
const leastPerSecond = 1 / 86_400;
const mostPerSecond = 1_000_000;

const spaced = (text: string): string => text.trim().replace(/\s+/g, ' ');

/**
 * Parses a duration such as `1m 30s` to milliseconds, or returns undefined. The form is checked first, because the
 * library skips what it can't read, and would take `1,5s` for 15 s.
 */
export function parseDuration(text: string): number | undefined {
  const trimmed = spaced(text);
  if (trimmed === '0') return 0;
  if (trimmed.length > 100) return undefined;
  const unread = trimmed.replace(term, (whole, _, name: string) => (unit.test(name) ? '' : whole));
  const ms = unread === '' ? parse(trimmed) : null;
  return ms !== null && ms <= maxDurationMs ? ms : undefined;
}

const bytesPer = new Map(Object.entries({ b: 1, kb: 1e3, mb: 1e6, kib: 2 ** 10, mib: 2 ** 20 }));

/** Parses a size such as `10kB` or `1.5 MiB` to bytes. A lower-case `b` is refused, because it would mean bits. */
export function parseSize(text: string): number | undefined {
  const [, count, name = ''] = /^(\d+(?:\.\d+)?) ?([kKM]?i?B)$/.exec(spaced(text)) ?? [];
  const bytes = Number(count) * (bytesPer.get(name.toLowerCase()) ?? NaN);
  return bytes > 0 ? bytes : undefined;
}

/** Parses a rate such as `200/s`, `5000 msg/min`, `10 per second` or `1/2s` to events per second. */
export function parseRate(text: string): number | undefined {
  const [, count, period] =
    /^(\d+(?:\.\d+)?) ?(?:events?|msgs?|messages?)? ?(?:\/|per ) ?(.+)$/i.exec(spaced(text)) ?? [];
  if (count === undefined || period === undefined) return undefined;
  const periodMs = parseDuration(/^\d/.test(period) ? period : `1${period}`);
  const perSecond = periodMs ? (Number(count) * 1000) / periodMs : 0;
  return perSecond >= leastPerSecond && perSecond <= mostPerSecond ? perSecond : undefined;
}

export const notARate = (text: string): string =>
  `${quoted(text)} is not a rate. Write it like 200/s or 5000/min. It can be from 1/day to ${mostPerSecond}/s.`;
