import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from '@dagrejs/dagre';

export interface Size {
  width: number;
  height: number;
}

export interface Laid extends Size {
  /** The top left corner of each box, by its id. */
  boxes: Map<string, Point>;
  /** The SVG path and the middle of each link, in the order in which the links were given. */
  links: { path: string; middle: Point }[];
}

/** Gives a smooth SVG path from the first point to the last, which bends near the points between. */
function curve(points: readonly Point[]): string {
  const at = ({ x, y }: Point): string => `${x.toFixed(1)},${y.toFixed(1)}`;
  const bends = points.slice(1, -1).map((point, index) => {
    const next = points[index + 2] ?? point;
    return `Q${at(point)} ${at(index === points.length - 3 ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
  });
  const [first, second] = points;
  return first && second ? `M${at(first)} ${bends.join(' ') || `L${at(second)}`}` : '';
}

/**
 * Routes a link from left to right. It runs level through each column that it crosses and bends only between columns,
 * so that it never cuts through a box.
 */
function lanes(
  start: Point,
  inner: readonly Point[],
  end: Point,
  columnWidth: number,
): Laid['links'][number] {
  const crossed = inner.filter((_, index) => index % 2 === 1);
  const corners = [
    start,
    ...crossed.flatMap(({ x, y }) => [
      { x: x - columnWidth / 2, y },
      { x: x + columnWidth / 2, y },
    ]),
    end,
  ];
  const stretches = corners.slice(1).map((to, index) => {
    const from = corners[index] ?? to;
    return `C${(from.x + to.x) / 2},${from.y} ${(from.x + to.x) / 2},${to.y} ${to.x - 8},${to.y} L${to.x},${to.y}`;
  });
  return {
    path: `M${start.x},${start.y} ${stretches.join(' ')}`,
    middle: crossed[crossed.length >> 1] ?? { x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 },
  };
}

export function layOut(
  boxes: readonly (Size & { id: string })[],
  links: readonly { from: string; to: string; label?: Size }[],
  options: Pick<GraphLabel, 'rankdir' | 'ranksep' | 'nodesep'>,
): Laid {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true }).setGraph({
    marginx: 16,
    marginy: 16,
    ...options,
  });
  // dagre keeps its nodes in plain objects, where a component named `constructor` would clash. So nodes get numbers as
  // ids.
  const numbers = new Map(boxes.map(({ id }, index) => [id, `n${index}`]));
  const edges = links.map(({ from, to }, index) => ({
    v: numbers.get(from) ?? '',
    w: numbers.get(to) ?? '',
    name: `e${index}`,
  }));
  for (const { id, width, height } of boxes) graph.setNode(numbers.get(id) ?? '', { width, height });
  edges.forEach((edge, index) => graph.setEdge(edge, { ...links[index]?.label, labelpos: 'c' }));
  layout(graph);
  const corner = ({ x = 0, y = 0, width, height }: NodeLabel): Point => ({
    x: x - width / 2,
    y: y - height / 2,
  });
  const { width = 0, height = 0 } = graph.graph();
  return {
    width: Math.max(1, width),
    height: Math.max(1, height),
    boxes: new Map(boxes.map(({ id }) => [id, corner(graph.node(numbers.get(id) ?? ''))])),
    links: edges.map((edge) => {
      const { points = [] } = graph.edge(edge);
      const [from, to] = [edge.v, edge.w].map((id) => graph.node(id)) as [
        Required<NodeLabel>,
        Required<NodeLabel>,
      ];
      if (options.rankdir === 'LR' && from.x < to.x)
        return lanes(
          { x: from.x + from.width / 2, y: from.y },
          points.slice(1, -1),
          { x: to.x - to.width / 2, y: to.y },
          from.width,
        );
      return { path: curve(points), middle: points[points.length >> 1] ?? { x: 0, y: 0 } };
    }),
  };
}

/** Takes boxes by their centres, and moves each down until it covers no earlier one. */
export function spreadOut(boxes: readonly (Point & Size)[]): Point[] {
  const placed: (Point & Size)[] = [];
  for (const { x, y, width, height } of boxes) {
    const own = { x, y, width, height };
    const inItsColumn = placed.filter(
      (other) => height * other.height > 0 && Math.abs(other.x - x) < (other.width + width) / 2,
    );
    for (const other of inItsColumn.sort((a, b) => a.y - b.y)) {
      const distance = (other.height + height) / 2;
      if (Math.abs(other.y - own.y) < distance) own.y = other.y + distance;
    }
    placed.push(own);
  }
  return placed.map(({ x, y }) => ({ x, y }));
}
