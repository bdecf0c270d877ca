import { constraintProblem } from '../../constraints/variables.js';
import { parseDuration } from '../../base/units.js';
import type { DeclaredConstraint } from '../../schemas/generated.js';
import type { Buffers } from '../core/reporter.js';
import { processProbe } from './process-probe.js';

export interface AttachOptions {
  component: string;
  /** Called for each heartbeat. What it returns appears, as JSON, on the instance in the Tool's snapshot. */
  state?: () => unknown;
  /** Called for each heartbeat. Each appears as a Buffer of the component. */
  buffers?: () => Buffers;
  /** What must stay true of this component, such as `state.cached <= 1`. The Tool and every run check them. */
  constraints?: readonly (string | { holds: string; grace?: string })[];
  /** These three count at a process's first `attach`, and give way to those of a run. */
  brokerUrl?: string;
  system?: string;
  systemVersion?: string;
}

export interface Probe {
  /** Observes an amqplib channel as this component's, and returns it. Wrap it before you consume from it. */
  wrap: <Channel extends object>(channel: Channel) => Channel;
  causedBy: typeof causedBy;
  flush: typeof flush;
}

function declared(constraint: string | { holds: string; grace?: string }): DeclaredConstraint {
  const { holds: expression, grace = '0' } =
    typeof constraint === 'string' ? { holds: constraint } : constraint;
  const problem = constraintProblem(expression, true);
  if (problem) throw new TypeError(problem);
  const graceMs = parseDuration(String(grace));
  if (graceMs === undefined)
    throw new TypeError(`The grace of a constraint is a duration such as '2s', not ${grace}`);
  return { expression, graceMs };
}

/** Names a component of this process. Call it once for each. */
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
    { constraints: constraints.map(declared), buffers },
    { brokerUrl, system, systemVersion },
  );
  return { wrap: (channel) => wrapAs(channel, component), causedBy, flush };
}

/** Observes an amqplib channel as that of the component attached last, and returns it. */
export function wrap<Channel extends object>(channel: Channel): Channel {
  return wrapAs(channel, processProbe.defaultComponent);
}

function wrapAs<Channel extends object>(channel: Channel, component: string | undefined): Channel {
  if (component) processProbe.wrap(channel, component);
  else processProbe.warn('call attach() before wrap(): this channel goes unobserved');
  return channel;
}

/**
 * Names the delivered messages that a join or a batch stems from. It holds for all that `action` publishes,
 * at once or later; with no `action`, for the rest of the calling function.
 */
export function causedBy(messages: Iterable<object>): void;
export function causedBy<Result>(messages: Iterable<object>, action: () => Result): Result;
export function causedBy<Result>(messages: Iterable<object>, action?: () => Result): Result | undefined {
  return processProbe.causedBy(messages, action);
}

/** Waits up to two seconds for the observations so far to reach the broker. Use it before `process.exit()`. */
export function flush(): Promise<void> {
  return processProbe.flush();
}
