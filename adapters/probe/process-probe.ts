import { hostname } from 'node:os';
import { messageOf } from '../../base/errors.js';
import { ownConnections } from '../../rabbitmq/client/link.js';
import { redact } from '../../base/secrets.js';
import { loadSettings, type SettingOverrides } from '../../runtime/settings.js';
import type { DeclaredConstraint } from '../../schemas/generated.js';
import { Holding } from '../faults/holding.js';
import type { Buffers } from '../core/reporter.js';
import { AdapterAgent } from '../agent/adapter-agent.js';
import type { RawChannel } from './amqplib-internals.js';
import { watchCloses } from './closes.js';
import { Consuming } from './consuming.js';
import { context, deliveryOf, outsideHandlers } from './context.js';
import { noteObstacle } from './obstacles.js';
import { ProcessFaults } from './process-faults.js';
import { Publishing } from './publishing.js';
import { type Host, Tap } from './tap.js';
import { endIdleWork, followBackgroundWork, Work } from './work.js';

const maxWarnings = 20;

/** All components of a process share one connection, and one numbering of observations. */
class ProcessProbe {
  readonly #taps = new WeakMap<object, Tap>();
  readonly #warned = new Set<string>();
  #host: Host | undefined;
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

  /** Wrapping again only changes the component. */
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
    const host = this.#start({});
    if (!host) return;
    const tap = new Tap(raw, component, host);
    this.#taps.set(channel, tap);
    const publishing = new Publishing(tap);
    publishing.watch();
    new Consuming(tap, publishing).watch();
    watchCloses(tap);
  }

  causedBy<Result>(messages: Iterable<object>, action: (() => Result) | undefined): Result | undefined {
    const parents = [...new Set([...messages].flatMap((message) => deliveryOf(message) ?? []))];
    const stated = { parents, stated: true, owner: context.getStore()?.owner };
    if (action) return context.run(stated, action);
    context.enterWith(stated);
    return undefined;
  }

  async flush(): Promise<void> {
    await outsideHandlers(() => this.#host?.agent.flush());
  }

  warn(problem: unknown): void {
    const message = redact(messageOf(problem));
    if (this.#warned.has(message) || this.#warned.size >= maxWarnings) return;
    this.#warned.add(message);
    process.emitWarning(message, 'EventSimWarning');
  }

  /** With bad settings the program runs on, unobserved. */
  #start(overrides: SettingOverrides): Host | undefined {
    if (this.#hasStarted) return this.#host;
    this.#hasStarted = true;
    try {
      this.#host = outsideHandlers(() => this.#connect(overrides));
    } catch (error) {
      this.warn(`the probe is off: ${messageOf(error)}`);
    }
    return this.#host;
  }

  #connect(overrides: SettingOverrides): Host {
    const fallback = { brokerUrl: process.env.AMQP_URL ?? '' };
    // A run's variables outrank the program's own choices, or the run would never hear from it.
    const settings = loadSettings(process.env.EVENTSIM_RUN ? {} : overrides, fallback);
    if (settings.brokerUrl === '') throw new Error('set EVENTSIM_BROKER_URL or AMQP_URL');
    const warn = (problem: unknown): void => this.warn(problem);
    const faults = new ProcessFaults();
    const agent = new AdapterAgent({
      adapter: 'probe',
      settings,
      warn,
      onRules: followBackgroundWork,
      onFaults: () => this.#host && faults.update(this.#host),
      onClosing: endIdleWork,
    });
    const reporter = agent.begin(settings.instance || `${hostname()}-${process.pid}`, agent.id);
    const inTestbed = settings.testbed !== '';
    // In a testbed the journal is read once the process is gone, however it went.
    if (!inTestbed) process.once('beforeExit', () => void agent.close());
    process.once('exit', (code) => {
      const owner = context.getStore()?.owner;
      // A handler that ends the process on purpose has done what it meant to.
      if (code === 0 && owner instanceof Work) owner.end();
    });
    return {
      agent,
      reporter,
      held: { publishes: new Holding(), deliveries: new Holding() },
      inTestbed,
      warn,
    };
  }
}

// The program's copy of this package may not be the one that was preloaded.
const shared = globalThis as { [key: symbol]: ProcessProbe | undefined };
export const processProbe = (shared[Symbol.for('eventsim.probe')] ??= new ProcessProbe());
