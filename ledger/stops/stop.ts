import { faultKind } from '../../schemas/observation.js';
import type { Incarnation } from '../fold/incarnation.js';
import { breakMetBy, type Delivery } from '../fold/steps.js';
import { causes, type Loss } from '../outcome.js';

/**
 * A place where a lifecycle's trail goes no further. A trail can have several, of which `firstStop` picks the cause.
 */
export interface Stop extends Loss {
  /**
   * `broken` is a loss. At an `open` stop the event may yet go on, or may have gone on unseen. `mayEndAt` allows
   * `filtered`.
   */
  state: 'broken' | 'open' | 'filtered';
  /** Whether the stop is inside a component, as opposed to on the way to one. */
  inside: boolean;
  /** The message went where no component reads. `to` then names the queue or route. */
  deadEnd?: boolean;
  /** For a message that never left its sender, the component that it was meant for. */
  destination?: string;
  /**
   * This is set if another attempt got past the stop, or the component did send another output. Such a stop explains a
   * loss only if nothing else does. The value names the component that did not get this message.
   */
  deprived?: string | undefined;
}

/** A stop inside a component. */
export const inside = (component: string, state: Stop['state'], cause: string): Stop => ({
  from: component,
  to: component,
  inside: true,
  state,
  cause,
});

/** The kill, crash or broken connection after this observation that could have taken an event with it, as a cause. */
export const interruptionAfter = (incarnation: Incarnation, number: number): string | undefined =>
  interruptionAt(incarnation, incarnation.breakAfter(number));

/** The same for what a program sent for a delivery. That may also have gone into a connection which broke just before. */
export const interruptionOfOutput = (delivery: Delivery): string | undefined =>
  interruptionAt(delivery.incarnation, breakMetBy(delivery));

function interruptionAt(incarnation: Incarnation, at: number | undefined): string | undefined {
  const fault = at === undefined ? undefined : incarnation.severs.get(at)?.fault;
  // A fault that broke the connection comes first, since the program may have exited because of that.
  if (fault) return faultKind(fault);
  if (incarnation.ending === 'killed') return causes.kill;
  if (incarnation.died) return incarnation.ending === 'stopped' ? causes.stop : causes.crash;
  return at === undefined ? undefined : causes.connectionLost;
}
