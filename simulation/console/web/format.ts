const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const formatCount = (value: number): string => value.toLocaleString('en');
export const short = (value: number): string =>
  value < 10_000 ? formatCount(value < 10 ? value : Math.round(value)) : compact.format(value);

export function time(ms: number | null | undefined): string {
  if (ms === null || ms === undefined) return '–';
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** Minutes and seconds since the start. */
export const clock = (ms: number): string =>
  `${Math.floor(Math.max(0, ms) / 60_000)}:${String(Math.floor(Math.max(0, ms) / 1000) % 60).padStart(2, '0')}`;

export function truncate(text: string, length: number): string {
  const chars = Array.from(text);
  return chars.length > length ? `${chars.slice(0, length - 1).join('')}…` : text;
}

export const place = ({ from, to }: { from?: string; to?: string }): string =>
  from === undefined ? '' : from === to ? `in ${from}` : `${from} → ${to}`;

export const classes = (...names: unknown[]): string =>
  names.filter((name) => typeof name === 'string').join(' ');

/** The share is rounded down, so that one loss in a million does not read as 100 %. */
export const percent = (share: number | null | undefined): string =>
  share === null || share === undefined ? '–' : `${Math.floor(share * 1000 + 1e-9) / 10} %`;
