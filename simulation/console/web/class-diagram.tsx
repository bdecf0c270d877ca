import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { Canvas } from './canvas.js';
import { classes, truncate } from './format.js';
import { layOut } from './layout.js';

/** A metamodel's class diagram, as the Tool's API returns it. */
export interface DiagramView {
  boxes: { name: string; stereotype: string | null; isInherited: boolean; lines: string[] }[];
  edges: {
    from: string;
    to: string;
    kind: string;
    isTwoWay: boolean;
    label: string;
    toMultiplicity: string;
  }[];
}

const maxLength = 32;
const widthOf = (texts: string[], perChar: number): number =>
  perChar * Math.max(...texts.map((text) => truncate(text, maxLength).length));

function plan({ boxes, edges }: DiagramView) {
  const sized = boxes.map((box) => {
    const title = box.stereotype ? `«${box.stereotype}» ${box.name}` : box.name;
    return {
      ...box,
      id: box.name,
      title,
      width: 22 + Math.max(widthOf([title], 9), widthOf(['', ...box.lines], 6.3)),
      height: 32 + box.lines.length * 16 + (box.lines.length > 0 ? 8 : 0),
    };
  });
  const links = edges.map((edge) => {
    const text = truncate(`${edge.label} ${edge.toMultiplicity}`.trim(), maxLength);
    // A supertype is drawn above its subtypes, so the link is reversed for the layout.
    const isUpward = edge.kind === 'extends' || edge.kind === 'implements';
    return {
      ...edge,
      ...(isUpward && { from: edge.to, to: edge.from }),
      text,
      isUpward,
      label: { width: widthOf([text], 6), height: 14 },
    };
  });
  return { sized, links, laid: layOut(sized, links, { rankdir: 'TB', ranksep: 44, nodesep: 28 }) };
}

export function ClassDiagram({ diagram }: { diagram: DiagramView }): VNode {
  const { sized, links, laid } = useMemo(() => plan(diagram), [JSON.stringify(diagram)]);
  return (
    <Canvas label="Class diagram" size={laid}>
      {links.map(({ kind, isUpward, isTwoWay, text }, index) => {
        const { path, middle } = laid.links[index] ?? {};
        return (
          <g class={classes('edge', kind === 'implements' && 'missing')}>
            <path
              class="line"
              d={path}
              marker-start={isUpward ? 'url(#hollow)' : kind === 'containment' ? 'url(#diamond)' : undefined}
              marker-end={isUpward || isTwoWay ? undefined : 'url(#arrow)'}
            />
            <text class="rate" x={middle?.x} y={(middle?.y ?? 0) + 4}>
              {text}
            </text>
          </g>
        );
      })}
      {sized.map(({ id, title, lines, width, height, isInherited }) => (
        <g
          class={classes('node', isInherited && 'missing')}
          transform={`translate(${laid.boxes.get(id)?.x} ${laid.boxes.get(id)?.y})`}
        >
          <rect width={width} height={height} rx="6" />
          <text class="name" x="10" y="21">
            {truncate(title, maxLength)}
          </text>
          {lines.map((line, index) => (
            <text x="10" y={42 + 16 * index}>
              {truncate(line, maxLength)}
            </text>
          ))}
        </g>
      ))}
    </Canvas>
  );
}
