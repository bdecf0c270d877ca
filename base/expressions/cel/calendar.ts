import type { CelFunc } from '@bufbuild/cel';
import { cel } from './library.js';

const dayMs = 86_400_000;

/** Each function reads one part of a Date that has been shifted, so that its UTC fields show the wanted time zone. */
const parts: Record<string, (wall: Date) => number> = {
  getFullYear: (wall) => wall.getUTCFullYear(),
  getMonth: (wall) => wall.getUTCMonth(),
  getDate: (wall) => wall.getUTCDate(),
  getDayOfMonth: (wall) => wall.getUTCDate() - 1,
  getDayOfWeek: (wall) => wall.getUTCDay(),
  getDayOfYear: (wall) => (wall.getTime() - new Date(wall).setUTCMonth(0, 1)) / dayMs,
  getHours: (wall) => wall.getUTCHours(),
  getMinutes: (wall) => wall.getUTCMinutes(),
};

/**
 * How far a time zone is ahead of UTC at that instant. The zone is an offset such as `-02:30`, or a name such as
 * `Europe/Paris`.
 */
function offsetMs(zone: string, instantMs: number): number {
  const fixed = /^[+-]?\d\d:\d\d$/.test(zone)
    ? zone
    : new Intl.DateTimeFormat('en-US', { timeZone: zone, timeZoneName: 'longOffset' }).format(instantMs);
  const [, sign, hours = 0, minutes = 0] = /([+-]?)(\d\d):(\d\d)/.exec(fixed) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

/**
 * Replaces the CEL library's `getHours`, `getDate` and similar methods of a timestamp. The library's versions use
 * the local time zone, so they are wrong around a change to summer time. In a named zone, they also put the first
 * hour of each day in the next day.
 */
export function calendarFunctions(): CelFunc[] {
  const { celMethod, objectType, CelScalar, TimestampSchema, timestampMs } = cel();
  const timestamp = objectType(TimestampSchema);
  return Object.entries(parts).flatMap(([name, read]) =>
    [[], [CelScalar.STRING]].map((takes) =>
      celMethod(name, timestamp, takes, CelScalar.INT, function (zone = '00:00') {
        const instantMs = timestampMs({ ...this.message, nanos: 0 });
        return BigInt(read(new Date(instantMs + offsetMs(String(zone), instantMs))));
      }),
    ),
  );
}
