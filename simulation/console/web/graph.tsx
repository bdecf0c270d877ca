import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { EdgeView, GraphView, NodeView } from '../../render/views.js';
import { Canvas, pressable } from './canvas.js';
import { classes, truncate, formatCount, short, time } from './format.js';
import { layOut } from './layout.js';
import { Card, Empty } from './parts.js';

/** What the user has clicked: a component, by its name, or a channel. */
export type Choice = string | Pick<EdgeView, 'from' | 'to' | 'queue'>;

const isChosen = ({ from, to, queue }: EdgeView, choice: Choice | undefined): boolean =>
  typeof choice === 'object' && choice.from === from && choice.to === to && choice.queue === queue;

const card = { width: 128, height: 62 };
const stop = { width: 170, height: 26 };
const maxDots = 4;

function Node({ node, isLive }: { node: NodeView; isLive: boolean }): VNode {
  const { name, instances, traffic, latencyMs, queueDepth, lost, faults, violations } = node;
  const up = instances.filter(({ state }) => state === 'up').length;
  const news = [
    lost > 0 && ['lost', `${short(lost)} lost`],
    violations.length > 0 && ['lost', 'violated'],
    faults.length > 0 && ['fault', faults.join(', ')],
  ].filter((each) => each !== false);
  return (
    <>
      <title>
        {[name, ...instances.map((each) => `${each.name}: ${each.state}`), ...violations].join('\n')}
      </title>
      <rect {...card} rx={node.isDependency ? 22 : 9} />
      <text class="name" x="10" y="21">
        {truncate(name, 14)}
      </text>
      <text x="10" y="38">
        {[isLive ? `${short(traffic)}/s` : formatCount(traffic), latencyMs !== null && time(latencyMs)]
          .filter(Boolean)
          .join(' · ')}
      </text>
      {node.isDependency && (
        <text x="10" y="53">
          dependency
        </text>
      )}
      {instances.length > maxDots ? (
        <text
          class={up < instances.length ? 'down' : 'up'}
          x="10"
          y="54"
        >{`${up}/${instances.length} up`}</text>
      ) : (
        instances.map(({ state }, index) => <circle class={state} cx={14 + 12 * index} cy="50" r="4" />)
      )}
      {Boolean(queueDepth) && (
        <text class="depth" x={card.width - 8} y="54">{`${short(queueDepth ?? 0)} queued`}</text>
      )}
      {news.slice(0, 2).map(([tone = '', text = ''], index) => (
        <Pill x={card.width / 2} y={index === 0 ? -3 : card.height + 5} tone={tone} text={text} />
      ))}
    </>
  );
}

function Pill({ x, y, tone, text }: { x: number; y: number; tone: string; text: string }): VNode {
  const shown = truncate(text, 16);
  const width = 12 + 6.4 * shown.length;
  return (
    <g class={`pill ${tone}`} transform={`translate(${x} ${y})`}>
      <rect x={-width / 2} y="-9" width={width} height="18" rx="9" />
      <text y="4">{shown}</text>
    </g>
  );
}

/**
 * Lays the graph out. With `hasQueues`, each channel is drawn through its exchange and its queue, which it may share
 * with other channels.
 */
function plan({ nodes, edges }: GraphView, hasQueues: boolean) {
  const stops = new Map<string, { kind: string; name: string }>();
  const links = new Map<string, { from: string; to: string; edges: number[] }>();
  edges.forEach(({ from, to, queue, exchange }, index) => {
    const via = Object.entries(hasQueues ? { exchange, queue } : {}).filter(([, name]) => name !== '');
    for (const [kind, name] of via) stops.set(`${kind} ${name}`, { kind, name });
    // One exchange with many publishers would tangle the layout, so each sender gets its own copy of the exchange.
    const ids = [
      `component ${from}`,
      ...via.map(([kind, name]) => `${kind} ${name}${kind === 'exchange' ? `\0${from}` : ''}`),
      `component ${to}`,
    ];
    ids.slice(1).forEach((id, step) => {
      const link = { from: ids[step] ?? '', to: id };
      const name = JSON.stringify(hasQueues ? link : index);
      links.set(name, { ...link, edges: [...(links.get(name)?.edges ?? []), index] });
    });
  });
  const between = [...new Set([...links.values()].map(({ to }) => to))].filter(
    (id) => !id.startsWith('component '),
  );
  const laid = layOut(
    [
      ...nodes.map(({ name }) => ({ id: `component ${name}`, ...card })),
      ...between.map((id) => ({ id, ...stop })),
    ],
    [...links.values()],
    hasQueues ? { rankdir: 'TB', ranksep: 22, nodesep: 30 } : { rankdir: 'LR', ranksep: 62, nodesep: 40 },
  );
  return {
    laid,
    links: [...links.values()],
    stops: between.map((id) => ({ id, kind: '', name: '', ...stops.get(id.replace(/\0.*/s, '')) })),
  };
}

interface Props {
  graph: GraphView;
  choice?: Choice | undefined;
  onChoose?: (choice: Choice) => void;
}

export function Graph({ graph, choice, onChoose }: Props): VNode {
  const { nodes, edges, isLive } = graph;
  const [hasQueues, setHasQueues] = useState(false);
  const [sought, setSought] = useState('');
  const shape = JSON.stringify([
    hasQueues,
    nodes.map(({ name }) => name),
    edges.map(({ from, to, queue }) => [from, to, queue]),
  ]);
  const { laid, links, stops } = useMemo(() => plan(graph, hasQueues), [shape]);
  const isFound = ({ name }: NodeView): boolean => name.toLowerCase().includes(sought.toLowerCase());
  const found =
    sought === ''
      ? undefined
      : laid.boxes.get(
          `component ${(nodes.find(({ name }) => name === sought) ?? nodes.find(isFound))?.name}`,
        );
  const at = (id: string): string => `translate(${laid.boxes.get(id)?.x} ${laid.boxes.get(id)?.y})`;
  const tools = (
    <>
      <input
        type="search"
        placeholder="Find a component"
        aria-label="Find a component"
        onInput={(event) => setSought(event.currentTarget.value)}
      />
      <label class="check">
        <input type="checkbox" checked={hasQueues} onChange={() => setHasQueues(!hasQueues)} /> Exchanges and
        queues
      </label>
    </>
  );

  const drawn = links.map((link, index) => {
    const carried = link.edges.flatMap((each) => edges[each] ?? []);
    const [edge] = carried;
    const { path = '', middle = { x: 0, y: 0 } } = laid.links[index] ?? {};
    // A line that several channels share shows the label and the colour of none of them.
    const own = carried.length === 1 ? edge : undefined;
    const isLabelled = own && (!hasQueues || link.to.startsWith('queue ') || own.queue === '');
    const tone = own?.faults.length ? 'fault' : own?.lost ? 'lost' : undefined;
    const text = own && (own.lost > 0 ? `${short(own.lost)} lost` : own.faults.join(', '));
    return (
      <g
        class={classes(
          'edge',
          tone,
          own && isChosen(own, choice) && 'chosen',
          isLive && carried.some(({ traffic }) => traffic > 0) && 'flowing',
        )}
        {...(isLabelled &&
          pressable(
            `${own.from} to ${own.to}`,
            onChoose && !nodes.some(({ name, isDependency }) => isDependency && name === own.to)
              ? () => onChoose(own)
              : undefined,
          ))}
      >
        <title>
          {carried
            .map(
              ({ from, to, queue, traffic }) =>
                `${from} → ${to}${queue && ` by ${queue}`}: ${formatCount(traffic)}${isLive ? '/s' : ''}`,
            )
            .join('\n')}
        </title>
        <path class="reach" d={path} />
        <path class="line" d={path} marker-end={`url(#arrow${tone ? `-${tone}` : ''})`} />
        {isLabelled &&
          (tone && text ? (
            <Pill {...middle} tone={tone} text={text} />
          ) : (
            <text class="rate" x={middle.x + (hasQueues ? 22 : 0)} y={middle.y + (hasQueues ? 4 : -6)}>
              {short(own.traffic) + (isLive ? '/s' : '')}
            </text>
          ))}
      </g>
    );
  });

  return (
    <Card title="Components" name={hasQueues || nodes.length > 30 ? 'tall' : undefined} tools={tools}>
      {nodes.length === 0 ? (
        <Empty title="No component has reported yet" />
      ) : (
        <Canvas
          label="Components and channels"
          size={laid}
          focus={found && { x: found.x + card.width / 2, y: found.y + card.height / 2 }}
        >
          {stops.map(({ id, kind, name }) => {
            const depth = kind === 'queue' && edges.find(({ queue }) => queue === name)?.depth;
            return (
              <g class={`stop ${kind}`} transform={at(id)}>
                <title>{`${kind} ${name}`}</title>
                <rect {...stop} rx={kind === 'queue' ? 3 : 13} />
                <text x={stop.width / 2} y="17">
                  {depth ? `${truncate(name, 19)} · ${short(depth)}` : truncate(name, 26)}
                </text>
              </g>
            );
          })}
          {nodes.map((node) => (
            <g
              key={node.name}
              class={classes(
                'node',
                node.faults.length > 0 && 'fault',
                (node.lost > 0 || node.violations.length > 0) && 'lost',
                choice === node.name && 'chosen',
                !isFound(node) && 'dim',
                node.instances.length > 0 && node.instances.every(({ state }) => state !== 'up') && 'gone',
              )}
              transform={at(`component ${node.name}`)}
              {...pressable(
                node.name,
                onChoose && !node.isDependency ? () => onChoose(node.name) : undefined,
              )}
            >
              <Node node={node} isLive={isLive} />
            </g>
          ))}
          {drawn}
        </Canvas>
      )}
    </Card>
  );
}
