import { draw } from '../../../base/draw.js';
import type { Activation } from '../core/action.js';
import type { Instance, InstanceOption, Processes } from '../core/ports.js';

export const victimOption = {
  type: 'instance',
  description: 'Which instance: a number from 1, or `all`',
} as const;

export const graceOption = {
  type: 'duration',
  default: '10s',
  description: 'How long to wait after SIGTERM before sending SIGKILL',
} as const;

/** The running instances that a fault is to hit: all of them, the one that is named, or else one that the seed picks. */
export function victimsOf(
  activation: Activation,
  processes: Processes,
  component: string,
  which: InstanceOption,
): Instance[] {
  const wanted = which === 'all' ? null : processes.instanceNamed(component, which);
  const running = processes
    .instancesOf(component)
    .filter(({ isRunning, instance }) => isRunning && (wanted ?? instance) === instance);
  if (running.length === 0) activation.missed(`${wanted ?? component} was not running`);
  const picked = Math.floor(draw(activation.salt, 'instance') * running.length);
  return which === 'all' ? running : running.slice(picked, picked + 1);
}
