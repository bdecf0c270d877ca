import { constraintProblem } from '../../constraints/variables.js';
import { parseDuration } from '../../base/units.js';
import type { DeclaredConstraint } from '../../schemas/generated.js';
import type { Buffers } from '../core/reporter.js';
import { processProbe } from './process-probe.js';

/** What `attach` takes. */
export interface AttachOptions {
  /** The component's name, as scenarios and reports give it. */
  component: string;
  /**
   * Called for each heartbeat. What it returns appears on the instance in the Tool's snapshot, as up to 16 KiB of JSON.
   */
  state?: () => unknown;
  /**
   * Called for each heartbeat, to say how full the component's in-memory buffers are, as in `{ cache: { size, capacity
   * } }`. Each appears in the snapshot as a `Buffer` of the component.
   */
  buffers?: () => Buffers;
  /**
   * Expressions that must stay true of this component, such as `state.cached <= 1`. The Tool and every run check them.
   * `grace` is a duration such as `2s`, for which one may be false before that counts as a violation.
   */
  constraints?: readonly (string | { holds: string; grace?: string })[];
  /**
   * The broker to report to. The default is EVENTSIM_BROKER_URL, or else AMQP_URL. This option, `system` and
   * `systemVersion` are read only when the probe first starts in a process, and are ignored in a run.
   */
  brokerUrl?: string;
  /** The system that the component belongs to. The default is EVENTSIM_SYSTEM. */
  system?: string;
  /** The version of that system. The default is EVENTSIM_SYSTEM_VERSION. */
  systemVersion?: string;
}

/** What `attach` returns for one component. */
export interface Probe {
  /**
   * Observes an amqplib channel as this component's.
   *
   * @param channel A channel of amqplib 0.10 or later. Wrap it before you consume from it.
   * @returns The same channel.
   */
  wrap: <Channel extends object>(channel: Channel) => Channel;
}

function declaredConstraint(constraint: string | { holds: string; grace?: string }): DeclaredConstraint {
  const { holds: expression, grace = '0' } =
    typeof constraint === 'string' ? { holds: constraint } : constraint;
  const problem = constraintProblem(expression, true);
  if (problem) throw new TypeError(problem);
  const graceMs = parseDuration(String(grace));
  if (graceMs === undefined)
    throw new TypeError(`The grace of a constraint is a duration such as '2s', not ${grace}`);
  return { expression, graceMs };
}

/**
 * Names a component of this process, and starts the probe if it is not yet running. Call it once for each component.
 *
 * @param options The component's name, and what it reports about itself.
 * @returns A probe whose `wrap` observes channels as this component's.
 * @throws TypeError if the name is missing, or a constraint is not valid.
 * @example
 * const probe = attach({ component: 'packer' });
 * const channel = probe.wrap(await connection.createConfirmChannel());
 */
export function attach({
  component,
  state,
  buffers,
  constraints = [],
  brokerUrl,
  system,
  systemVersion,
}: AttachOptions): Probe {
  if (typeof component !== 'string' || component === '')
    throw new TypeError('attach() needs a component name');
  processProbe.host(
    component,
    state,
    { constraints: constraints.map(declaredConstraint), buffers },
    { brokerUrl, system, systemVersion },
  );
  return { wrap: (channel) => wrapAs(channel, component) };
}

/**
 * Observes an amqplib channel as that of the component which was attached last, or else of EVENTSIM_COMPONENT. With
 * neither, it emits a warning and leaves the channel unobserved.
 *
 * @param channel A channel of amqplib 0.10 or later. Wrap it before you consume from it.
 * @returns The same channel.
 */
export function wrap<Channel extends object>(channel: Channel): Channel {
  return wrapAs(channel, processProbe.defaultComponent);
}

function wrapAs<Channel extends object>(channel: Channel, component: string | undefined): Channel {
  if (component) processProbe.wrap(channel, component);
  else processProbe.warn('call attach() before wrap(): this channel goes unobserved');
  return channel;
}

/**
 * Names the deliveries that caused whatever the calling function publishes from here on. Use it for a join or a batch,
 * where the probe cannot infer the causes.
 *
 * @param messages The message objects that amqplib delivered. Any that the probe did not observe are ignored.
 */
export function causedBy(messages: Iterable<object>): void;
/**
 * Names the deliveries that caused whatever `action` publishes, whether at once or later. Use it for a join or a batch,
 * where the probe cannot infer the causes.
 *
 * @param messages The message objects that amqplib delivered. Any that the probe did not observe are ignored.
 * @param action A function that publishes. It is called at once.
 * @returns What `action` returns.
 */
export function causedBy<Result>(messages: Iterable<object>, action: () => Result): Result;
export function causedBy<Result>(messages: Iterable<object>, action?: () => Result): Result | undefined {
  return processProbe.causedBy(messages, action);
}

/** Waits up to two seconds for the observations so far to reach the broker. Use it before `process.exit()`. */
export function flush(): Promise<void> {
  return processProbe.flush();
}
