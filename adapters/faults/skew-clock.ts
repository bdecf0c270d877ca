import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

const RealDate = Date;
const { now } = RealDate;
const offsets = new Set<{ offsetMs: number }>();

const skewedNow = (): number => [...offsets].reduce((sum, { offsetMs }) => sum + Math.round(offsetMs), now());

// This is a Proxy and not a subclass, so that dates made before and during the fault are all `instanceof Date`.
const SkewedDate = new Proxy(RealDate, {
  construct: (target, args, subclass) =>
    Reflect.construct(target, args.length > 0 ? args : [skewedNow()], subclass) as Date,
  apply: () => new RealDate(skewedNow()).toString(),
});

/** `Date` gives the wrong time in the whole process, and timers are not affected. Healing the fault restores it. */
export const skewClockFault = ({ offsetMs }: FaultOf<'skewClock'>): FaultBehavior => ({
  needs: 'probe',
  inProcess() {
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
});
