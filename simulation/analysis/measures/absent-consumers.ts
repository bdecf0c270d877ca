import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import type { Manifest } from '../../recording/manifest.js';

/** A queue that has fewer consumers at the end of a run on a cluster than it had at the start. */
export interface AbsentConsumer {
  queue: string;
  /** The components that read it. Empty if they have no adapter. */
  components: string[];
  before: number;
  after: number;
  /** Whether messages are waiting in it, which are then reported as lost. Those in a stream are not counted. */
  hasBacklog: boolean;
}

/** Whether a node has failed. On the cluster of a `--broker`, a command or a broken connection is all that shows of that. */
export function wasClusterDisturbed(
  { scene: { cluster }, faults }: Pick<Manifest, 'scene' | 'faults'>,
  { ledger }: JudgingContext,
): boolean {
  if (!cluster) return false;
  const breaks = [...ledger.incarnations.values()].flatMap(({ severs }) => [...severs.values()]);
  return (
    cluster.failures.length > 0 ||
    faults.some(({ kind, fired }) => kind === 'exec' && fired > 0) ||
    breaks.some(({ fault, isLeave, isHangUp }) => fault === '' && !isLeave && !isHangUp)
  );
}

/** Goes by the broker's own counts. It leaves out the consumers of instances that a fault has killed or stopped for good. */
export function absentConsumersOf(manifest: Manifest, context: JudgingContext): AbsentConsumer[] {
  const [{ cluster }, { deaths }] = [manifest.scene, manifest];
  const [{ topology }, { system }] = [context.ledger, context];
  if (!cluster || !wasClusterDisturbed(manifest, context)) return [];
  const removed = deaths.filter(({ fault, recoveryMs }) => fault !== null && recoveryMs === null);
  const dead = new Set(deaths.flatMap(({ incarnations }) => incarnations));
  const survivors = [...context.ledger.incarnations.values()].filter(({ id }) => !dead.has(id));
  const streams = new Map(cluster.streamConsumersAtEnd);
  const known = new Set(cluster.consumersAtStart.map(([queue]) => queue));
  // A consumer with a temporary queue comes back with a new one.
  const hasNewQueue = (component: string): boolean =>
    [...(system.queues ?? [])].some(
      ([queue, { consumers }]) =>
        consumers > 0 && !known.has(queue) && topology.consumersOf(queue).includes(component),
    );
  return cluster.consumersAtStart.flatMap(([queue, before]) => {
    const [state, components] = [system.queues?.get(queue), topology.consumersOf(queue)];
    const after = streams.get(queue) ?? state?.consumers ?? before;
    const isReplaced =
      topology.settingsOf(queue).isTemporary && components.length > 0 && components.every(hasNewQueue);
    const gone = removed.filter((death) => death.components.some((name) => components.includes(name))).length;
    const isLeftToSurvivor =
      before > gone && survivors.some((each) => components.some((name) => each.components.has(name)));
    const isExpected = isReplaced || (gone > 0 && !(after === 0 && isLeftToSurvivor));
    const hasBacklog = !streams.has(queue) && (state?.depth ?? 0) > 0;
    return after < before && !isExpected ? [{ queue, components, before, after, hasBacklog }] : [];
  });
}
