import { faultKind } from '../../schemas/observation.js';
import type { Incarnation } from '../fold/incarnation.js';
import { causes, type Loss } from '../outcome.js';

/** A place where a lifecycle's trail goes no further. */
export interface Stop extends Loss {
  /** `open` may yet go on, or may have gone on unseen. `filtered` is allowed by `mayEndAt`. */
  state: 'broken' | 'open' | 'filtered';
  /** In a component, and not on a channel to one. */
  inside: boolean;
  /** The message went where no component reads. `to` then names the queue or route. */
  deadEnd?: boolean;
  /** For a message that never left its sender: where it was going. */
  bound?: string;
  /**
   * Another attempt got past, or another output was sent, so this explains a loss only if nothing else does.
   * It names the component that went without.
   */
  starves?: string | undefined;
}

export const inside = (component: string, state: Stop['state'], cause: string): Stop => ({
  from: component,
  to: component,
  inside: true,
  state,
  cause,
});

/** What befell an incarnation after this observation, that could have taken an event with it. */
export function interruptionAfter(incarnation: Incarnation, number: number): string | undefined {
  const at = incarnation.breakAfter(number);
  const fault = at === undefined ? undefined : incarnation.severs.get(at)?.fault;
  // A program that exits over a broken connection has the break as its cause.
  if (fault) return faultKind(fault);
  if (incarnation.ending === 'killed') return causes.kill;
  if (incarnation.died) return incarnation.ending === 'stopped' ? causes.stop : causes.crash;
  return at === undefined ? undefined : causes.connectionLost;
}
