import { hostname } from 'node:os';
import { messageOf } from '../../base/errors.js';
import { ownConnections } from '../../rabbitmq/client/link.js';
import { redact } from '../../base/secrets.js';
import { loadSettings, type SettingOverrides } from '../../runtime/settings.js';
import type { DeclaredConstraint } from '../../schemas/generated.js';
import { HeldMessages } from '../faults/held-messages.js';
import type { Buffers } from '../core/reporter.js';
import { AdapterAgent } from '../agent/adapter-agent.js';
import { joinWrites, type RawChannel } from './amqplib-internals.js';
import { watchCloses } from './closes.js';
import { Consuming } from './consuming.js';
import { context, deliveryOf, outsideHandlers } from './context.js';
import { noteObstacle } from './obstacles.js';
import { ProcessFaults } from './process-faults.js';
import { Publishing } from './publishing.js';
import { type SharedProbeState, Tap } from './tap.js';
import { endIdleWork, followBackgroundWork, Work } from './work.js';

const maxWarnings = 20;

/**
 * The probe: the adapter that runs inside a Node program and observes its amqplib channels.
 *
 * `wrap` replaces a few internal methods of a channel, so that every publish, delivery, ack and confirm passes through
 * `Publishing` or `Consuming`, which record it and apply any fault. Each handler runs in an async context that names
 * its delivery. That is how the probe knows which delivery caused a publish, and when a handler's work is over, neither
 * of which the proxy can see. For example, if a handler awaits a query, publishes and acks, the probe records the
 * delivery, the publish with that delivery as its parent, the ack, and the end of the work.
 *
 * A process has one probe, so all its components share one connection to the broker and one numbering of observations.
 * A failure in the probe becomes a process warning, and is never thrown into the program.
 */
class ProcessProbe {
  readonly #taps = new WeakMap<object, Tap>();
  readonly #warned = new Set<string>();
  #shared: SharedProbeState | undefined;
  #hasStarted = false;
  /** The component of an AMQP channel that is wrapped with no name given. */
  defaultComponent = process.env.EVENTSIM_COMPONENT;

  host(
    component: string,
    state: (() => unknown) | undefined,
    more: { constraints: DeclaredConstraint[]; buffers: (() => Buffers) | undefined },
    overrides: SettingOverrides,
  ): void {
    this.defaultComponent = component;
    const hosted = this.#start(overrides)?.reporter.host(component, state);
    if (hosted) Object.assign(hosted, more);
  }

  /** Starts observing an amqplib channel. Wrapping it again only changes its component. */
  wrap(channel: object, component: string): void {
    const raw = channel as RawChannel;
    if (ownConnections.has(raw.connection)) return;
    const known = this.#taps.get(channel);
    if (known) {
      known.component = component;
      return;
    }
    if (typeof raw.sendOrEnqueue !== 'function' || !(raw.consumers instanceof Map)) {
      noteObstacle(
        'its amqplib is too old for the probe, which needs 0.10. Use adapter: proxy, or upgrade it',
      );
      return this.warn('wrap() needs a channel of amqplib 0.10 or later, and this one goes unobserved');
    }
    const shared = this.#start({});
    if (!shared) return;
    const tap = new Tap(raw, component, shared);
    this.#taps.set(channel, tap);
    const publishing = new Publishing(tap);
    publishing.watch();
    new Consuming(tap, publishing).watch();
    watchCloses(tap);
    // A run must show how the program fares by itself, and a kill may come between two of its writes.
    if (shared.reporter.identity.run === '') joinWrites(raw);
  }

  causedBy<Result>(messages: Iterable<object>, action: (() => Result) | undefined): Result | undefined {
    const parents = [...new Set([...messages].flatMap((message) => deliveryOf(message) ?? []))];
    const stated = { parents, stated: true, owner: context.getStore()?.owner };
    if (action) return context.run(stated, action);
    context.enterWith(stated);
    return undefined;
  }

  async flush(): Promise<void> {
    await outsideHandlers(() => this.#shared?.agent.flush());
  }

  /** Emits each different warning once, up to a bound, so that the program's log is not flooded. */
  warn(problem: unknown): void {
    const message = redact(messageOf(problem));
    if (this.#warned.has(message) || this.#warned.size >= maxWarnings) return;
    this.#warned.add(message);
    process.emitWarning(message, 'EventSimWarning');
  }

  /** Connects on the first call. If the settings are not valid, the program carries on without being observed. */
  #start(overrides: SettingOverrides): SharedProbeState | undefined {
    if (this.#hasStarted) return this.#shared;
    this.#hasStarted = true;
    try {
      this.#shared = outsideHandlers(() => this.#connect(overrides));
    } catch (error) {
      this.warn(`the probe is off: ${messageOf(error)}`);
    }
    return this.#shared;
  }

  #connect(overrides: SettingOverrides): SharedProbeState {
    const fallback = { brokerUrl: process.env.AMQP_URL ?? '' };
    // A run's environment variables take precedence over the program's options, or the run would never hear from it.
    const settings = loadSettings(process.env.EVENTSIM_RUN ? {} : overrides, fallback);
    if (settings.brokerUrl === '') throw new Error('set EVENTSIM_BROKER_URL or AMQP_URL');
    const warn = (problem: unknown): void => this.warn(problem);
    const faults = new ProcessFaults();
    const agent = new AdapterAgent({
      adapter: 'probe',
      settings,
      warn,
      onRules: followBackgroundWork,
      onFaults: () => this.#shared && faults.update(this.#shared),
      onClosing: endIdleWork,
    });
    const reporter = agent.begin(settings.instance || `${hostname()}-${process.pid}`, agent.id);
    const inTestbed = settings.testbed !== '';
    // In a run there is no need to flush, because the run reads the journal once the process has ended.
    if (!inTestbed) process.once('beforeExit', () => void agent.close());
    process.once('exit', (code) => {
      const owner = context.getStore()?.owner;
      // A handler that ends the process on purpose has done what it meant to.
      if (code === 0 && owner instanceof Work) owner.end();
    });
    return {
      agent,
      reporter,
      held: { publishes: new HeldMessages(), deliveries: new HeldMessages() },
      inTestbed,
      warn,
    };
  }
}

// The program may import another copy of this package than the preloaded one. Both must use the same probe.
const globals = globalThis as { [key: symbol]: ProcessProbe | undefined };
export const processProbe = (globals[Symbol.for('eventsim.probe')] ??= new ProcessProbe());
