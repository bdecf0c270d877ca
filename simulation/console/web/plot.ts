import { useEffect, useRef } from 'preact/hooks';
import Plot from 'uplot';

export const colour = (name: string): string => getComputedStyle(document.body).getPropertyValue(name);

export const axis = {
  stroke: () => colour('--faint'),
  grid: { stroke: () => colour('--line'), width: 1 },
  ticks: { show: false },
  font: '11px system-ui',
};

/**
 * Creates a chart that follows the width of its frame and the colour theme. It is created only once, so later data must
 * be passed to `plot.current.setData`.
 */
export function usePlot(options: Omit<Plot.Options, 'width'>, data: Plot.AlignedData) {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot | undefined>(undefined);
  useEffect(() => {
    const element = frame.current;
    if (!element) return undefined;
    const own = new Plot({ ...options, width: element.clientWidth }, data, element);
    plot.current = own;
    const observer = new ResizeObserver(() =>
      own.setSize({ width: element.clientWidth, height: options.height }),
    );
    const redraw = (): void => own.redraw(false, true);
    observer.observe(element);
    addEventListener('theme', redraw);
    return () => {
      observer.disconnect();
      removeEventListener('theme', redraw);
      own.destroy();
    };
  }, []);
  return { frame, plot };
}
