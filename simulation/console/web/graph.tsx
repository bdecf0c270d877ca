import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { EdgeView, GraphView, NodeView } from '../../render/views.js';
import { Canvas, pressable } from './canvas.js';
import { type Choice, isSameChoice } from './choice.js';
import { classes, truncate, formatCount, short, time } from './format.js';
import { type Label, Labels, sizeOf } from './labels.js';
import { layOut, spreadOut } from './layout.js';
import { Card, Empty } from './parts.js';

const card = { width: 128, height: 62 };
const stop = { width: 170, height: 26 };
const maxDots = 4;
/** The room for a channel's labels, where the graph runs downwards. */
const labelRow = { width: 190, height: 14 };
const narrowScreen = matchMedia('(width < 600px)');

function Node({ node, isLive }: { node: NodeView; isLive: boolean }): VNode {
  const { name, instances, traffic, latencyMs, queueDepth, lost, faults, violations } = node;
  const up = instances.filter(({ state }) => state === 'up').length;
  const troubles = [lost > 0 && `${short(lost)} lost`, violations.length > 0 && 'violated'];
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
          commits and calls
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
      <Labels
        x={card.width / 2}
        y={-3}
        isRow
        labels={troubles.flatMap((text) => (text ? { text, tone: 'lost' } : []))}
      />
      <Labels x={card.width / 2} y={card.height + 5} isRow labels={faultLabels(faults)} />
    </>
  );
}

const faultLabels = (faults: readonly string[]): Label[] =>
  faults.length > 0 ? [{ text: faults.join(', '), tone: 'fault' }] : [];

const labelsOf = ({ traffic, faults, lost }: EdgeView, isLive: boolean): Label[] => [
  { text: short(traffic) + (isLive ? '/s' : '') },
  ...faultLabels(faults),
  ...(lost > 0 ? [{ text: `${short(lost)} lost`, tone: 'lost' }] : []),
];

/**
 * Lays the graph out. With `hasQueues`, each channel is drawn through its exchange and its queue, which it may share
 * with other channels.
 */
function plan({ nodes, edges }: GraphView, hasQueues: boolean, isDownwards: boolean) {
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
  // A line that several channels share shows the label and the colour of none of them.
  const drawn = [...links.values()].map((link) => {
    const [first, ...others] = link.edges.flatMap((each) => edges[each] ?? []);
    const isLabelled =
      others.length === 0 && (!hasQueues || link.to.startsWith('queue ') || first?.queue === '');
    return { ...link, isLabelled, ...(isLabelled && isDownwards && { label: labelRow }) };
  });
  const laid = layOut(
    [
      ...nodes.map(({ name }) => ({ id: `component ${name}`, ...card })),
      ...between.map((id) => ({ id, ...stop })),
    ],
    drawn,
    isDownwards ? { rankdir: 'TB', ranksep: 34, nodesep: 24 } : { rankdir: 'LR', ranksep: 74, nodesep: 44 },
  );
  return {
    laid,
    links: drawn,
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
  const isDownwards = hasQueues || narrowScreen.matches;
  const shape = JSON.stringify([
    hasQueues,
    isDownwards,
    nodes.map(({ name }) => name),
    edges.map(({ from, to, queue }) => [from, to, queue]),
  ]);
  const { laid, links, stops } = useMemo(() => plan(graph, hasQueues, isDownwards), [shape]);
  const isFound = ({ name }: NodeView): boolean => name.toLowerCase().includes(sought.toLowerCase());
  const found =
    sought === ''
      ? undefined
      : laid.boxes.get(
          `component ${(nodes.find(({ name }) => name === sought) ?? nodes.find(isFound))?.name}`,
        );
  const isInTrouble = ({ name, lost }: NodeView): boolean =>
    !isLive && (lost > 0 || edges.some((edge) => edge.to === name && edge.lost > 0));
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

  const choiceOf = ({ from, to, queue }: EdgeView): Choice =>
    nodes.some(({ name, isDependency }) => isDependency && name === to)
      ? { kind: 'dependency', component: from, dependency: to }
      : { kind: 'channel', from, to, queue };
  const labels = links.map((link) => {
    const edge = edges[link.edges[0] ?? -1];
    return link.isLabelled && edge ? labelsOf(edge, isLive) : [];
  });
  const centres = spreadOut(
    labels.map((own, index) => ({ x: 0, y: 0, ...laid.links[index]?.middle, ...sizeOf(own, isDownwards) })),
  );
  const drawn = links.map((link, index) => {
    const carried = link.edges.flatMap((each) => edges[each] ?? []);
    const { path = '' } = laid.links[index] ?? {};
    const own = carried.length === 1 ? carried[0] : undefined;
    const tone = own?.faults.length ? 'fault' : own?.lost ? 'lost' : undefined;
    return (
      <g
        class={classes(
          'edge',
          tone,
          own && isSameChoice(choiceOf(own), choice) && 'chosen',
          isLive && carried.some(({ traffic }) => traffic > 0) && 'flowing',
        )}
        {...(link.isLabelled &&
          own &&
          pressable(`${own.from} to ${own.to}`, onChoose && (() => onChoose(choiceOf(own)))))}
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
        <Labels x={0} y={0} {...centres[index]} isRow={isDownwards} labels={labels[index] ?? []} />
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
          start={laid.boxes.get(`component ${(nodes.find(isInTrouble) ?? nodes[0])?.name}`)}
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
                isSameChoice(choice, { kind: 'component', name: node.name, isWorkload: node.isWorkload }) &&
                  'chosen',
                !isFound(node) && 'dim',
                node.instances.length > 0 && node.instances.every(({ state }) => state !== 'up') && 'gone',
              )}
              transform={at(`component ${node.name}`)}
              {...pressable(
                node.name,
                onChoose && !node.isDependency
                  ? () => onChoose({ kind: 'component', name: node.name, isWorkload: node.isWorkload })
                  : undefined,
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
