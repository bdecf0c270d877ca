import type { Heartbeat } from '../../../schemas/generated.js';
import { nowMs } from '../../../base/clock.js';
import { isListening } from '../../../base/local-ports.js';
import { plain } from '../../../base/text.js';
import type { ComponentSpec } from '../../scenario/system-section.js';
import type { Shell } from '../processes/shell.js';

export interface ReadinessCheck {
  holds: () => boolean | Promise<boolean>;
  everyMs: number;
  /** What we are waiting for, worded to complete the message "it has not …". */
  awaited: string;
}

export interface Starting {
  instance: string;
  spec: ComponentSpec;
  shell: Shell;
  /** The last heartbeats of this start of the instance. There are several if it has child processes. */
  heartbeats: () => Heartbeat[];
  /** Whether this start has printed the text of `ready.log`. */
  hasPrinted: () => boolean;
}

const httpTimeoutMs = 2000;
/** Nothing shows when a component with `adapter: none` begins to consume, so with no other `ready` it gets this long. */
const unobservedStartMs = 2000;

/** `awaited` never quotes a command or an address, which may hold a password. */
export function readinessCheck({ instance, spec, shell, heartbeats, hasPrinted }: Starting): ReadinessCheck {
  const { ready, hosts } = spec;
  switch (ready.by) {
    case 'consumes': {
      if (spec.adapter === 'none') {
        const dueMs = nowMs() + unobservedStartMs;
        return {
          holds: () => nowMs() >= dueMs,
          everyMs: 25,
          awaited: `stayed up for ${unobservedStartMs / 1000} s`,
        };
      }
      const consuming = (): string[] =>
        heartbeats().flatMap(({ components }) =>
          components.flatMap(({ name, consumes }) => (consumes.length > 0 ? name : [])),
        );
      const { queues = [] } = ready;
      const reads = (queue: string): boolean =>
        heartbeats().some(({ components }) => components.some(({ consumes }) => consumes.includes(queue)));
      return {
        holds: () =>
          consuming().length > 0 && hosts.every((name) => consuming().includes(name)) && queues.every(reads),
        everyMs: 10,
        awaited:
          `been seen consuming${queues.length > 0 ? ` from ${queues.join(' and ')}` : ''}${hosts.length > 0 ? ' as each of its hosts' : ''}. It must connect to ${spec.service === undefined ? '$AMQP_URL, or to system.listen' : 'the service that system.compose.broker names, or to $AMQP_URL'}. ` +
          'If it only publishes, give it `job: true` or another `ready`',
      };
    }
    case 'connects':
      return {
        holds: () => heartbeats().length > 0,
        everyMs: 10,
        awaited: 'connected to the broker. It must use $AMQP_URL, or system.listen',
      };
    case 'port':
      return { holds: () => isListening(ready.port), everyMs: 50, awaited: `listened on port ${ready.port}` };
    case 'log':
      return {
        holds: hasPrinted,
        everyMs: 25,
        awaited: `logged "${ready.text}". A program may buffer output that goes to a pipe, as Python does without -u`,
      };
    case 'http':
      return {
        holds: () => answersWith2xx(ready.url),
        everyMs: 100,
        awaited: 'answered at the address of ready.http with 2xx',
      };
    case 'command':
      return {
        holds: () => shell.succeeds(shell.stepSpec(ready.command, `${instance}-ready`, spec.env)),
        everyMs: 200,
        awaited: 'passed its ready.command',
      };
  }
}

/** The exit codes with which `sh` says that it could not run a program, or could not find it. */
const unrunnable = [126, 127];

/** What to do about a component that exited before it was ready. */
export function adviceOnFailedStart(
  name: string,
  { service }: ComponentSpec,
  code: number | null | undefined,
  log: string,
): string {
  if (service !== undefined && code !== 0) return `Check the service ${plain(service)} of the compose file.`;
  const command = `system.components.${plain(name)}.command`;
  if (unrunnable.includes(code ?? 0)) return `Correct ${command}, which sh runs in the scenario's folder.`;
  if (code === 0)
    return 'It must stay in the foreground. If it is meant to publish and exit, give it `job: true`.';
  if (/connect|refused|unreachable/i.test(log))
    return 'If it could not reach the broker, have it connect to $AMQP_URL. If it hard-codes localhost:5672, give system.listen: 5672.';
  return `Check ${command}, which runs in the scenario's folder, and the env that it needs.`;
}

export async function answersWith2xx(url: string): Promise<boolean> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(httpTimeoutMs) });
    await response.body?.cancel();
    return response.ok;
  } catch {
    return false;
  }
}
