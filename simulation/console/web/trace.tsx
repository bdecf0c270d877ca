import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { stepWords, type TraceView } from '../../render/views.js';
import { useLoaded } from './api.js';
import { Canvas } from './canvas.js';
import { classes, truncate, time } from './format.js';
import { layOut } from './layout.js';
import { Await, DataTable, Dialog } from './parts.js';
import { linkWith, usePlace } from './place.js';

type Step = TraceView['steps'][number];

interface Box {
  id: string;
  title: string;
  lines: string[];
  tone: string | undefined;
}

const size = { width: 138, height: 60 };
const tones = { succeeded: 'good', failed: 'bad', neverEntered: 'bad', unknown: 'warn', refused: 'warn' };

const isTrouble = (fact: string): boolean =>
  !/^(acked|auto-acked|confirmed|redelivered|dead-lettered|committed|answered|changed nothing)$/.test(fact);

/**
 * Lays a trace out with a box for each delivery and each call. A publish gets a box only if it began the lifecycle, or if it was
 * never delivered.
 */
function plan({ steps, neverHappened, outcome }: TraceView) {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const isDrawn = (step: Step): boolean =>
    step.type !== 'publish' ||
    step.causes.length === 0 ||
    !steps.some(({ causes }) => causes.includes(step.id));
  const drawnCauses = (step: Step): Step[] =>
    step.causes
      .flatMap((id) => byId.get(id) ?? [])
      .flatMap((cause) => (isDrawn(cause) ? [cause] : cause.causes.flatMap((id) => byId.get(id) ?? [])));
  const drawn = steps.filter(isDrawn);
  const end =
    'loss' in outcome && outcome.loss.from === outcome.loss.to
      ? drawn.findLast(({ type, component }) => type !== 'call' && component === outcome.loss.to)
      : undefined;
  const boxes = drawn.map((step): Box => {
    const trouble = step.facts.findLast(isTrouble)?.replace(/^its (process) (?:was )?(\w+) later$/, '$1 $2');
    const got = step.facts.some((fact) => fact.startsWith('withheld')) ? 'due' : 'got it';
    const isAtLoss = 'loss' in outcome && [outcome.loss.from, outcome.loss.to].includes(step.component);
    const action = { publish: 'sent', delivery: got, call: 'ended' }[step.type];
    return {
      id: step.id,
      title: step.type === 'call' ? step.route : step.component,
      lines: [`${action} at ${time(Math.max(0, step.atMs))}`, trouble ?? step.facts.join(', ')],
      tone: (trouble && isAtLoss) || step === end ? 'lost' : trouble && 'fault',
    };
  });
  const links = drawn.flatMap((step) =>
    drawnCauses(step).map(({ id }) => ({ from: id, to: step.id, isMissing: false })),
  );
  const missingBox = (name: string): string => {
    if (!boxes.some(({ id }) => id === `never ${name}`))
      boxes.push({
        id: `never ${name}`,
        title: name,
        lines: [outcome.class === 'unknown' ? 'not seen' : 'never happened'],
        tone: 'missing',
      });
    return `never ${name}`;
  };
  for (const { from, to } of neverHappened) {
    const own = boxes.filter(({ title, tone }) => title === from && tone !== 'missing');
    const real = neverHappened.some((hop) => hop.to === from)
      ? undefined
      : (own.findLast(({ tone }) => tone) ?? own.at(-1));
    links.push({ from: real?.id ?? missingBox(from), to: missingBox(to), isMissing: true });
  }
  return {
    boxes,
    links,
    laid: layOut(
      boxes.map(({ id }) => ({ id, ...size })),
      links,
      { rankdir: 'LR', ranksep: 30, nodesep: 16 },
    ),
  };
}

export function TraceGraph({ trace }: { trace: TraceView }): VNode {
  const { boxes, links, laid } = useMemo(() => plan(trace), [trace]);
  return (
    <div class="trace">
      <p class={tones[trace.outcome.class]}>{trace.inWords}</p>
      <Canvas label="Causal graph" size={laid}>
        {links.map(({ isMissing }, index) => (
          <g class={classes('edge', isMissing && 'missing')}>
            <path class="line" d={laid.links[index]?.path} marker-end="url(#arrow)" />
          </g>
        ))}
        {boxes.map(({ id, title, lines, tone }) => (
          <g
            class={classes('node', tone)}
            transform={`translate(${laid.boxes.get(id)?.x} ${laid.boxes.get(id)?.y})`}
          >
            <title>{[title, ...lines].join('\n')}</title>
            <rect {...size} rx="9" />
            <text class="name" x="10" y="20">
              {truncate(title, 15)}
            </text>
            {lines.map((line, index) => (
              <text class={index > 0 ? tone : undefined} x="10" y={36 + 15 * index}>
                {truncate(line, 21)}
              </text>
            ))}
          </g>
        ))}
      </Canvas>
      <details>
        <summary>Every step{trace.omitted > 0 && `, but for the last ${trace.omitted}`}</summary>
        <DataTable
          head={['At', 'Instance', 'Did', 'Observed']}
          numeric={[0]}
          rows={trace.steps.map(({ atMs, instance, type, route, facts }) => [
            time(Math.max(0, atMs)),
            instance,
            `${stepWords[type]} ${route}`,
            facts.join(', '),
          ])}
        />
      </details>
    </div>
  );
}

interface Props {
  /** The name under which the address holds the key. With no such name in it, nothing is shown. */
  traceName: string;
  load: (key: string) => Promise<TraceView | string>;
}

function TraceOf({ lifecycle, traceName, load }: Props & { lifecycle: string }): VNode {
  const loaded = useLoaded(lifecycle, () => load(lifecycle));
  return (
    <Dialog
      title={`Lifecycle ${lifecycle}`}
      onClose={() => (location.hash = linkWith({ [traceName]: undefined }))}
    >
      <Await loaded={loaded}>
        {(trace) => (typeof trace === 'string' ? <p role="status">{trace}</p> : <TraceGraph trace={trace} />)}
      </Await>
    </Dialog>
  );
}

export function TraceDialog(props: Props): VNode | null {
  const lifecycle = usePlace().query.get(props.traceName);
  return lifecycle === null ? null : <TraceOf key={lifecycle} {...props} lifecycle={lifecycle} />;
}
