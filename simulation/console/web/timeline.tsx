import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type Plot from 'uplot';
import type { Mark, Point } from '../../render/views.js';
import { truncate, clock, short } from './format.js';
import { Card } from './parts.js';
import { axis, colour, usePlot } from './plot.js';

interface Props {
  points: readonly Point[];
  marks: readonly Mark[];
  fromMs: number;
  toMs: number;
}

type Line = [key: keyof Point, label: string, colour: string];

const height = 150;
const markColours = { fault: '--fault', violation: '--lost', situation: '--situation' };

function drawMarks(plot: Plot, { marks, toMs }: Props): void {
  const { ctx, bbox } = plot;
  const ratio = devicePixelRatio;
  // The newest mark is labelled first. This has the left end of the last label in each row.
  const rows = [Infinity, Infinity];
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
  ctx.clip();
  Object.assign(ctx, { font: `${11 * ratio}px system-ui`, textAlign: 'left', textBaseline: 'top' });
  for (const mark of marks.toSorted((a, b) => b.fromMs - a.fromMs)) {
    const [left, right] = [
      Math.max(bbox.left, plot.valToPos(mark.fromMs, 'x', true)),
      plot.valToPos(mark.toMs ?? toMs, 'x', true),
    ];
    if (right < bbox.left) continue;
    Object.assign(ctx, { fillStyle: colour(markColours[mark.kind]), globalAlpha: 0.13 });
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
    ctx.globalAlpha = 1;
    ctx.fillRect(left, bbox.top, 1.5 * ratio, bbox.height);
    const text = truncate(mark.label, 26);
    const { width } = ctx.measureText(text);
    const start = Math.min(left + 4 * ratio, bbox.left + bbox.width - width);
    const row = rows.findIndex((taken) => start + width + 8 * ratio <= taken);
    if (row < 0) continue;
    ctx.fillText(text, start, (1 + 12 * row) * ratio);
    rows[row] = start;
  }
  ctx.restore();
}

/** A value between two gaps has no line, and so gets a dot. */
function lonePoints({ data }: Plot, series: number): number[] {
  const values = Array.from<number | null | undefined>(data[series] ?? []);
  const isGap = (index: number): boolean => typeof values[index] !== 'number';
  return [...values.keys()].filter((index) => !isGap(index) && isGap(index - 1) && isGap(index + 1));
}

function Chart({ lines, ...props }: Props & { lines: Line[] }): VNode {
  const latest = useRef(props);
  latest.current = props;
  const { frame, plot } = usePlot(
    {
      height,
      padding: [26, 14, 0, 0],
      cursor: { y: false, drag: { x: false } },
      scales: {
        x: { time: false, range: () => [latest.current.fromMs, latest.current.toMs] },
        y: { range: (_, __, most) => [0, (most || 1) * 1.1] },
      },
      axes: [
        {
          ...axis,
          size: 24,
          incrs: [1, 2, 5, 10, 15, 30, 60, 120, 300, 900, 3600, 21_600].map((seconds) => seconds * 1000),
          values: (_, ticks) => ticks.map(clock),
        },
        { ...axis, size: 48, space: 28, values: (_, ticks) => ticks.map(short) },
      ],
      series: [
        { label: 'at', value: (_, ms) => (ms === null ? '–' : clock(ms)) },
        ...lines.map(([, label, name]) => ({
          label,
          stroke: () => colour(name),
          width: 2,
          points: { show: false, filter: lonePoints },
          value: (_: Plot, value: number | null) => (value === null ? '–' : short(value)),
        })),
      ],
      hooks: { drawAxes: [(drawn) => drawMarks(drawn, latest.current)] },
    },
    [[], ...lines.map(() => [])],
  );
  useEffect(() => {
    const points = props.points.filter(({ atMs }) => atMs >= props.fromMs);
    plot.current?.setData([
      points.map(({ atMs }) => atMs),
      ...lines.map(([key]) => points.map((point) => point[key])),
    ]);
  });
  return <div class="chart" ref={frame} />;
}

export function TimelineCharts(props: Props): VNode {
  return (
    <div class="pair">
      <Card title="Throughput, events per second">
        <Chart
          {...props}
          lines={[
            ['emitted', 'emitted', '--faint'],
            ['succeeded', 'succeeded', '--good'],
          ]}
        />
      </Card>
      <Card title="Latency end to end over 5 s, in ms">
        <Chart
          {...props}
          lines={[
            ['p50', 'p50', '--accent'],
            ['p99', 'p99', '--situation'],
          ]}
        />
      </Card>
    </div>
  );
}
