import type { Fault } from './fault.js';

const RealDate = Date;
const { now } = RealDate;
const offsets = new Set<{ offsetMs: number }>();

const skewedNow = (): number => [...offsets].reduce((sum, { offsetMs }) => sum + Math.round(offsetMs), now());

// A proxy, so that dates made before and after are all `instanceof Date`.
const SkewedDate = new Proxy(RealDate, {
  construct: (target, args, subclass) =>
    Reflect.construct(target, args.length > 0 ? args : [skewedNow()], subclass) as Date,
  apply: () => new RealDate(skewedNow()).toString(),
});

/** `Date` is off for the whole process, and timers keep their pace. Healing sets it right. */
export const skewClock: Fault = {
  needs: 'probe',
  inProcess({ offsetMs }) {
    const offset = { offsetMs };
    offsets.add(offset);
    RealDate.now = skewedNow;
    globalThis.Date = SkewedDate;
    return () => {
      offsets.delete(offset);
      if (offsets.size > 0) return;
      RealDate.now = now;
      globalThis.Date = RealDate;
    };
  },
};
