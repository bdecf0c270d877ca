import { nowMs } from '../../base/clock.js';
import { isLost, type Loss } from '../../ledger/outcome.js';
import {
  type CountsView,
  type LifecycleView,
  outcomeIn,
  type TracedLifecycle,
  traceIn,
} from '../../ledger/trace/lifecycle-view.js';
import type { ElementChange, Notification } from '../../schemas/generated.js';
import { defaultMetamodel } from '../../schemas/model/default.js';
import { traceViewOf } from '../render/pictures.js';
import type { TraceView } from '../render/views.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Losses } from './loss-book.js';

type Steps = Omit<TracedLifecycle, keyof LifecycleView> & { key: string };

const leaseMs = 30_000;
const renewEveryMs = 2000;
const silentAfterMs = 10_000;
const maxNewLosses = 10_000;

/**
 * What the console shows of the lifecycles of a system that a Tool monitors. The Tool knows the system's ends and looks
 * into its queues, so the console subscribes to the elements in which it announces its counts and its losses.
 */
export class AnnouncedLosses implements Losses {
  revision = 0;
  /** These hold what the Tool's model does, and so have its bounds. */
  readonly #outcomes = new Map<string, LifecycleView>();
  readonly #steps = new Map<string, Steps>();
  readonly #newLosses: Loss[] = [];
  #counts: CountsView | undefined;
  #answeredAtMs = -Infinity;
  /** If a notification goes missing, we subscribe again under the next id. */
  #subscription = { id: 0, stream: '', next: 0 };

  constructor({ connection, monitor, signal }: Pick<Testbed, 'connection' | 'monitor' | 'signal'>) {
    const terms = {
      class: 'eventsim.Property',
      operations: [],
      filter: 'element.id.startsWith("@property/")',
    };
    const renew = (): void =>
      connection.subscribe({
        ...connection.scope,
        ...terms,
        id: String(this.#subscription.id),
        expiresInMs: leaseMs,
      });
    const renewal = setInterval(renew, renewEveryMs).unref();
    signal.addEventListener('abort', () => clearInterval(renewal));
    monitor.on('answer', ({ refusal }) => (this.#answeredAtMs = refusal === null ? nowMs() : -Infinity));
    monitor.on('notification', (notification) => this.#take(notification));
    renew();
  }

  /** Whether a Tool is answering, and has counted anything. */
  get isLive(): boolean {
    return this.#counts !== undefined && nowMs() - this.#answeredAtMs < silentAfterMs;
  }

  get counts(): Losses['counts'] {
    const {
      succeeded = 0,
      open = 0,
      lost = 0,
      unknown = 0,
      areEndsGuessed = false,
      sampleOneIn = 1,
    } = this.#counts ?? {};
    return { succeeded, open, lost, unknown, areEndsGuessed, ...(sampleOneIn > 1 && { sampleOneIn }) };
  }

  get losses(): Losses['losses'] {
    return this.#counts?.losses ?? [];
  }

  get outcomes(): Losses['outcomes'] {
    return [...this.#outcomes].map(([key, view]) => [key, outcomeIn(view)]);
  }

  takeNewLosses(): Loss[] {
    return this.#newLosses.splice(0);
  }

  traceOf(key: string): TraceView | undefined {
    const [view, steps] = [this.#outcomes.get(key), this.#steps.get(key)];
    return view && steps && traceViewOf(traceIn({ ...view, ...steps }));
  }

  #take({ subscription, stream, number, part, changes }: Notification): void {
    const own = this.#subscription;
    if (subscription !== String(own.id)) return;
    const expected = stream === own.stream ? own.next : 0;
    if (number < expected) return;
    if (number > expected) return void (this.#subscription = { id: own.id + 1, stream: '', next: 0 });
    if (number === 0) for (const known of [this.#outcomes, this.#steps]) known.clear();
    this.#subscription = { id: own.id, stream, next: number + 1 };
    this.revision++;
    for (const change of changes) this.#apply(change, part === 'changes');
  }

  #apply({ op, payload }: ElementChange, isNews: boolean): void {
    const { name, value } = defaultMetamodel.classNamed('Property').decode(payload);
    if (name === 'counts') return void (this.#counts = value as CountsView);
    const { key } = value as Steps;
    (name === 'trace' ? this.#steps : this.#outcomes).delete(key);
    if (op === 'remove') return;
    if (name === 'trace') return void this.#steps.set(key, value as Steps);
    this.#outcomes.set(key, value as LifecycleView);
    const outcome = outcomeIn(value as LifecycleView);
    if (isNews && isLost(outcome) && this.#newLosses.length < maxNewLosses)
      this.#newLosses.push(outcome.loss);
  }
}
