import type { ActionView } from '../../render/views.js';

/** What the user has clicked, to aim a fault at. */
export type Choice =
  | { kind: 'component'; name: string; isWorkload?: boolean | undefined }
  | { kind: 'channel'; from: string; to: string; queue: string }
  | { kind: 'dependency'; component: string; dependency: string }
  | { kind: 'node'; node: number };

export const isSameChoice = (a: Choice | undefined, b: Choice | undefined): boolean =>
  JSON.stringify(a) === JSON.stringify(b);

/** The fault that the form starts with. */
export const usualFault = { component: 'kill', channel: 'drop', dependency: 'failCall', node: 'killNode' };

export function titleOf(choice: Choice): string {
  switch (choice.kind) {
    case 'component':
      return choice.name;
    case 'channel':
      return `${choice.from} → ${choice.to}`;
    case 'dependency':
      return `${choice.component} → ${choice.dependency}`;
    case 'node':
      return `Node ${choice.node}`;
  }
}

/** Gives the options of a fault that the choice has decided already. It is empty if the fault does not fit there. */
export function aimedAt(choice: Choice, { options }: ActionView): Record<string, string> {
  const has = (...names: string[]): boolean => names.every((name) => name in options);
  switch (choice.kind) {
    case 'component': {
      // The workload is no process and gets no messages, so only what it sends can be hit.
      if (choice.isWorkload) return has('from', 'to') ? { from: choice.name } : {};
      const [name] =
        Object.entries(options).find(([key, { type }]) => type === 'component' && key !== 'from') ?? [];
      return name === undefined ? {} : { [name]: choice.name };
    }
    case 'channel':
      if (has('from', 'to')) return { from: choice.from, to: choice.to };
      if (choice.queue === '') return {};
      if (has('leaderOf')) return { leaderOf: choice.queue };
      return has('queue') && !has('component') ? { queue: choice.queue } : {};
    case 'dependency':
      return has('component', 'dependency') && !has('node')
        ? { component: choice.component, dependency: choice.dependency }
        : {};
    case 'node':
      return has('node') ? { node: String(choice.node) } : {};
  }
}
