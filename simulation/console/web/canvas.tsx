import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Size } from './layout.js';

interface Props {
  label: string;
  size: Size;
  /** The point to show first if the whole drawing would be too small to read. By default it is the left end. */
  start?: { x: number; y: number } | undefined;
  /** A point to centre and zoom in on. */
  focus?: { x: number; y: number } | undefined;
  children: ComponentChildren;
}

type Camera = { x: number; y: number; scale: number };

const dragThresholdPx = 4;
/** Below this scale the text can't be read. */
const leastScale = 0.72;

const markers = {
  arrow: 'M1,1 L9,5 L1,9 z',
  'arrow-lost': 'M1,1 L9,5 L1,9 z',
  'arrow-fault': 'M1,1 L9,5 L1,9 z',
  hollow: 'M1,1 L9,5 L1,9 z',
  diamond: 'M0,5 L5,2 L10,5 L5,8 z',
};

/** A drawing that can be dragged and zoomed. It starts whole if it can be read that way. */
export function Canvas({ label, size, start, focus, children }: Props): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const drag = useRef<{ x: number; y: number; from: Camera; hasMoved: boolean } | undefined>(undefined);
  const [room, setRoom] = useState({ width: 800, height: 400 });
  const [own, setCamera] = useState<Camera>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(
      ([entry]) => entry && entry.contentRect.width > 0 && setRoom(entry.contentRect),
    );
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  useEffect(() => setCamera(focus && { ...focus, scale: 1 }), [focus?.x, focus?.y]);

  const fit = {
    x: size.width / 2,
    y: size.height / 2,
    scale: Math.min(1.15, room.width / size.width, room.height / size.height),
  };
  const within = (wanted: number, side: 'width' | 'height'): number => {
    const half = Math.min(size[side], room[side] / leastScale) / 2;
    return Math.min(Math.max(wanted, half), size[side] - half);
  };
  const part = {
    x: within(start?.x ?? 0, 'width'),
    y: within(start?.y ?? fit.y, 'height'),
    scale: leastScale,
  };
  const isReadable = fit.scale >= leastScale;
  const camera = own ?? (isReadable ? fit : part);
  const [width, height] = [room.width / camera.scale, room.height / camera.scale];
  const zoom = (by: number): void =>
    setCamera({ ...camera, scale: Math.min(3, Math.max(fit.scale / 2, camera.scale * by)) });

  function move({ clientX, clientY, buttons }: PointerEvent): void {
    const start = drag.current;
    if (!start || buttons === 0) return;
    start.hasMoved ||= Math.hypot(clientX - start.x, clientY - start.y) > dragThresholdPx;
    const { x, y, scale } = start.from;
    if (start.hasMoved)
      setCamera({ scale, x: x - (clientX - start.x) / scale, y: y - (clientY - start.y) / scale });
  }
  /** Brings into view a shape that the keyboard has moved to. */
  function follow({ target, currentTarget }: FocusEvent): void {
    if (target === currentTarget || !(target as Element).matches(':focus-visible')) return;
    const [shape, all] = [target, currentTarget].map((each) => (each as Element).getBoundingClientRect()) as [
      DOMRect,
      DOMRect,
    ];
    const x = shape.x + shape.width / 2 - all.x - all.width / 2;
    const y = shape.y + shape.height / 2 - all.y - all.height / 2;
    if (Math.abs(x) > all.width / 2 || Math.abs(y) > all.height / 2)
      setCamera({ ...camera, x: camera.x + x / camera.scale, y: camera.y + y / camera.scale });
  }
  function steer(event: KeyboardEvent): void {
    const [x, y] =
      { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
    if (x === undefined || y === undefined) return;
    event.preventDefault();
    setCamera({ ...camera, x: camera.x + (x * width) / 6, y: camera.y + (y * height) / 6 });
  }

  return (
    <div class="canvas" ref={frame}>
      <svg
        role="group"
        aria-label={label}
        tabIndex={0}
        viewBox={`${camera.x - width / 2} ${camera.y - height / 2} ${width} ${height}`}
        onPointerDown={({ clientX: x, clientY: y }) =>
          (drag.current = { x, y, from: camera, hasMoved: false })
        }
        onPointerMove={move}
        onClickCapture={(event) => drag.current?.hasMoved && event.stopPropagation()}
        onKeyDown={steer}
        onFocusIn={follow}
        onWheel={(event) => {
          if (!event.ctrlKey && !event.metaKey) return;
          event.preventDefault();
          zoom(event.deltaY < 0 ? 1.15 : 1 / 1.15);
        }}
      >
        <defs>
          {Object.entries(markers).map(([id, path]) => {
            const side = id.startsWith('arrow') ? 10 : 15;
            return (
              <marker
                id={id}
                class={id}
                viewBox="0 0 10 10"
                refX="9"
                refY="5"
                markerWidth={side}
                markerHeight={side}
                markerUnits="userSpaceOnUse"
                orient="auto-start-reverse"
              >
                <path d={path} />
              </marker>
            );
          })}
        </defs>
        {children}
      </svg>
      <div class="zoom">
        <button aria-label="Zoom in" onClick={() => zoom(1.4)}>
          +
        </button>
        <button aria-label="Zoom out" onClick={() => zoom(1 / 1.4)}>
          −
        </button>
        <button onClick={() => setCamera(isReadable ? undefined : fit)} disabled={!own && isReadable}>
          {isReadable ? 'Fit' : 'Show all'}
        </button>
      </div>
    </div>
  );
}

/** Gives the attributes that make an SVG shape act as a button, for both the mouse and the keyboard. */
export const pressable = (label: string, onPress: (() => void) | undefined) =>
  onPress
    ? {
        role: 'button' as const,
        tabindex: 0,
        'aria-label': label,
        onClick: onPress,
        onKeyDown(event: KeyboardEvent) {
          if (event.key !== 'Enter' && event.key !== ' ') return;
          event.preventDefault();
          onPress();
        },
      }
    : { role: 'img' as const, 'aria-label': label };
