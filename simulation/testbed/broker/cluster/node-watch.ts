import { nowMs, until, type Wait, wallMs } from '../../../../base/clock.js';
import { isAlarm, type NodeFailure } from '../../../../ledger/context/node-failure.js';
import { type NodeAgent, statusEveryMs } from './node-agent.js';
import { leaderless, leadersIn, type NodeStatus, type Statuses, whyNotWhole } from './node-status.js';

/** A status that is older says nothing of the node as it is now. */
const staleAfterMs = 3000;
/** The cluster counts as whole when it has looked so for this long, since one election can set off another. */
const steadyMs = 500;
const maxHistory = 10_000;

/** Follows what the nodes of a private cluster say, and times how long its queues are without a leader. */
export class NodeWatch {
  /** The failures of the current run. */
  history: NodeFailure[] = [];
  /** The failures that have begun, and whose node is not yet back in service. */
  readonly #failures = new Set<NodeFailure>();
  /** The nodes that are dead, frozen or cut off at this moment. What they last said about themselves no longer holds. */
  readonly unreachable = new Set<number>();
  readonly #agents: readonly NodeAgent[];
  /** The quorum queues and streams that existed when one of those failures began. */
  readonly #replicated = new Set<string>();
  #ticker: NodeJS.Timeout | undefined;

  constructor(agents: readonly NodeAgent[]) {
    this.#agents = agents;
  }

  get failures(): NodeFailure[] {
    return [...this.#failures];
  }

  /** The nodes that a fault has taken out of service. */
  get outOfService(): number[] {
    return this.failures.flatMap((failure) => (isAlarm(failure) ? [] : failure.node));
  }

  /** The classic queues of those nodes. */
  get classicQueuesAway(): string[] {
    return this.failures.flatMap((failure) => (isAlarm(failure) ? [] : failure.classicQueues));
  }

  get isSplit(): boolean {
    return [...this.#statuses().values()].some(({ isSplit }) => isSplit);
  }

  get leaders(): ReturnType<typeof leadersIn> {
    return leadersIn(this.#inService);
  }

  /** The node in service that leads the queue, or has it if it is a classic queue. */
  leaderOf(queue: string): number | undefined {
    return this.leaders.get(queue)?.[0];
  }

  /**
   * Whether the broker's word on this queue can be trusted at this moment. For a quorum queue that has no leader, or
   * from a node that is cut off, it answers with no error that the queue is empty.
   */
  canVouchFor(queue: string): boolean {
    if (this.#failures.size === 0) return true;
    return leaderless(this.#inService, this.#agents.length, [queue]).length === 0;
  }

  /** Call it just before the fault strikes. */
  begin(fields: Pick<NodeFailure, 'fault' | 'node' | 'how'>): NodeFailure {
    const queues = this.#agents[fields.node - 1]?.status?.queues ?? [];
    for (const { name, isClassic } of queues) if (!isClassic) this.#replicated.add(name);
    const classicQueues = queues.flatMap(({ name, isClassic, role }) =>
      isClassic && role === 'leader' ? name : [],
    );
    const failure = { ...fields, fromMs: nowMs(), toMs: null, classicQueues, withoutLeaderMs: [] };
    this.#failures.add(failure);
    this.history = [...this.history.slice(1 - maxHistory), failure];
    let lastMs = nowMs();
    this.#ticker ??= setInterval(() => {
      const timeMs = nowMs();
      this.#addLeaderless(timeMs - lastMs);
      lastMs = timeMs;
    }, statusEveryMs / 2).unref();
    return failure;
  }

  end(failure: NodeFailure): void {
    failure.toMs = nowMs();
    this.#failures.delete(failure);
    if (this.#failures.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
    this.#replicated.clear();
  }

  /** Resolves with whether the node said something in time that passes the test. */
  awaitStatus(node: number, test: (status: NodeStatus) => boolean, wait: Wait): Promise<boolean> {
    const sinceMs = wallMs();
    return until(() => {
      const status = this.#statuses(sinceMs).get(node);
      return status !== undefined && test(status);
    }, wait);
  }

  /** Resolves when the cluster is whole, or when `isMoot` holds. If the time runs out, it resolves with the reason. */
  async awaitWhole(wait: Wait, isMoot = (): boolean => false): Promise<string | undefined> {
    const sinceMs = wallMs();
    let [reason, troubledAtMs] = [undefined as string | undefined, nowMs()];
    const isSteady = (): boolean => {
      const trouble = whyNotWhole(this.#statuses(sinceMs), this.#agents.length);
      if (trouble !== undefined) [reason, troubledAtMs] = [trouble, nowMs()];
      return isMoot() || nowMs() - troubledAtMs >= steadyMs;
    };
    return (await until(isSteady, { ...wait, everyMs: statusEveryMs / 2 })) ? undefined : reason;
  }

  #statuses(sinceMs = 0): Statuses {
    const oldestMs = Math.max(sinceMs, wallMs() - staleAfterMs);
    return new Map(
      this.#agents.flatMap(({ status }, index) =>
        status && status.atMs >= oldestMs ? [[index + 1, status]] : [],
      ),
    );
  }

  get #inService(): Statuses {
    return new Map([...this.#statuses()].filter(([node]) => !this.unreachable.has(node)));
  }

  #addLeaderless(elapsedMs: number): void {
    for (const queue of leaderless(this.#inService, this.#agents.length, this.#replicated))
      for (const { withoutLeaderMs } of this.#failures) {
        const known = withoutLeaderMs.find(([name]) => name === queue);
        if (known) known[1] += elapsedMs;
        else withoutLeaderMs.push([queue, elapsedMs]);
      }
  }
}
