import type { VNode } from 'preact';
import { truncate } from './format.js';
import type { Size } from './layout.js';

/** A label with a tone is drawn as a coloured pill, and one without as plain text. */
export interface Label {
  text: string;
  tone?: string;
}

const height = 18;
const gap = 2;

const textOf = ({ text }: Label): string => truncate(text, 16);
const widthOf = (label: Label): number => (label.tone ? 12 : 4) + 6.4 * textOf(label).length;
const lengthOf = (labels: readonly Label[], isRow: boolean): number =>
  labels.reduce((sum, label) => sum + (isRow ? widthOf(label) : height) + gap, 0);

export const sizeOf = (labels: readonly Label[], isRow: boolean): Size =>
  isRow
    ? { width: lengthOf(labels, true), height: labels.length > 0 ? height : 0 }
    : { width: Math.max(0, ...labels.map(widthOf)), height: lengthOf(labels, false) };

/** Draws labels in a row or a column, centred on a point. */
export function Labels({
  x,
  y,
  isRow,
  labels,
}: {
  x: number;
  y: number;
  isRow: boolean;
  labels: Label[];
}): VNode {
  return (
    <>
      {labels.map((label, index) => {
        const width = widthOf(label);
        const offset =
          lengthOf(labels.slice(0, index), isRow) + (lengthOf([label], isRow) - lengthOf(labels, isRow)) / 2;
        return (
          <g
            class={label.tone ? `pill ${label.tone}` : 'rate'}
            transform={isRow ? `translate(${x + offset} ${y})` : `translate(${x} ${y + offset})`}
          >
            {label.tone && (
              <rect x={-width / 2} y={-height / 2} width={width} height={height} rx={height / 2} />
            )}
            <text y="4">{textOf(label)}</text>
          </g>
        );
      })}
    </>
  );
}
