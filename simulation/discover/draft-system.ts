import { plain, quoted } from '../../base/text.js';
import { variablePrefixOf } from '../scenario/dependencies-section.js';
import { replyQueue } from '../testbed/fleet/drain.js';
import type { Comment } from './commented-yaml.js';
import { listed } from './infer/inference.js';
import type { Learnt } from './infer/learnt.js';
import type { SystemDraft } from './sources/system-draft.js';
import { isTemporary, type SeenComponent } from './watch/traffic.js';

function readinessOf(
  { queues, ports, usesBroker }: SeenComponent,
  takesRequests: number[],
): { lines: object; basis: string } {
  const reads = queues.filter((queue) => !/^amq\.rabbitmq|^celeryev\.|\.pidbox$/.test(queue));
  const own = ports.find((port) => takesRequests.includes(port));
  const port = own ?? (reads.length === 0 ? ports[0] : undefined);
  const seen = [
    ...(reads.length > 0
      ? [
          `reads ${listed(reads.slice(0, 5).map((queue) => (isTemporary(queue) ? 'a temporary queue' : queue)))}`,
        ]
      : []),
    ...(ports.length > 0 ? [`listens on port ${listed(ports.map(String))}`] : []),
    ...(usesBroker ? (reads.length > 0 ? [] : ['connects to the broker']) : ['does not use the broker']),
  ];
  // Its first consumer may be for another purpose, or one of several.
  const named = reads.filter((queue) => !isTemporary(queue));
  const consuming = queues.length > 1 && named.length > 0 ? { consumes: named.slice(0, 20) } : undefined;
  const idle = usesBroker ? 'connects' : { command: 'true' };
  const ready = port === undefined ? (reads.length > 0 ? consuming : idle) : { port };
  return {
    lines: { ...(ready && { ready }), ...(!usesBroker && { adapter: 'none' }) },
    basis: `It ${listed(seen)}.`,
  };
}

/** Completes the `system` that was read from the user's files with what its components were seen to do. */
export function finishedSystem(
  { system, notes }: SystemDraft,
  learnt: Learnt,
): { system: object; comments: Comment[]; doubts: string[] } {
  const { traffic, jobs, origin, followed } = learnt;
  const comments: Comment[] = notes.map(({ path, text, isGuess = false }) => ({
    path: ['system', ...path],
    basis: text,
    isGuess,
  }));
  const doubts = notes.filter(({ path }) => path.length === 0).map(({ text }) => text);
  const say = (path: string[], basis: string, isGuess = false): unknown =>
    comments.push({ path: ['system', ...path], basis, isGuess });
  const takesRequests = [
    ...traffic.calledPorts,
    ...origin.first.flatMap(({ request }) => (request ? Number(request.url.port) : [])),
  ];

  const components = Object.entries(system.components).flatMap(([name, spec]): [string, object][] => {
    const seen = traffic.components.get(name);
    if (learnt.replaced.includes(name) || !seen) return [];
    if (jobs.includes(name) || seen.hasFinished) {
      const why =
        origin.obstacle && jobs.includes(name)
          ? ` A workload can't take its place, since ${origin.obstacle}.`
          : '';
      say(['components', name], `It runs to its end.${why}`);
      return [[name, { ...spec, job: true }]];
    }
    const { lines, basis } = readinessOf(seen, takesRequests);
    say(['components', name], basis);
    return [[name, { ...spec, restart: spec.restart ?? '200ms', ...lines }]];
  });
  for (const [name, queue] of learnt.drains) {
    say(
      ['components', name],
      'Events go to this queue, and no component reads it. EventSim does, so that they are checked there.',
    );
    components.push([name, { drains: queue, ready: 'connects', acks: 'late' }]);
    if (queue !== replyQueue)
      doubts.push(
        `No component reads queue ${quoted(queue)}, so it is taken for an output. If a worker is missing, the scenario ends too early.`,
      );
  }
  say(['components'], 'Each is started again if it dies, as a process manager would do it.', true);

  const isNamedElsewhere = (name: string): boolean =>
    JSON.stringify([system.env, system.components, system.setup]).includes(`\${${variablePrefixOf(name)}_`);
  const dependencies = Object.entries(system.dependencies ?? {}).filter(([name, { url, service }]) => {
    const users = [...traffic.components]
      .filter(([, seen]) => seen.dependencies.includes(name))
      .map(([user]) => user);
    say(
      ['dependencies', name],
      users.length > 0
        ? `Used by ${plain(listed(users))}.`
        : 'No component connected to it through the proxy.',
    );
    return users.length > 0 || service !== undefined || (url !== undefined && isNamedElsewhere(name));
  });
  for (const [name, protocol] of Object.entries(traffic.protocols))
    if (
      protocol !== 'tcp' &&
      !followed.targets.some(({ source }) => source.dependency === name) &&
      traffic.writes.some(({ dependency }) => dependency === name)
    )
      doubts.push(`No write to ${name} carried an event's key, so none is checked.`);
  const { components: _components, dependencies: _dependencies, ...rest } = system;
  return {
    system: {
      ...rest,
      ...(dependencies.length > 0 && { dependencies: Object.fromEntries(dependencies) }),
      components: Object.fromEntries(components),
    },
    comments,
    doubts,
  };
}
