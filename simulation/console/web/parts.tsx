import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Loaded } from './api.js';
import { classes } from './format.js';

export function Card({
  title,
  tools,
  name,
  children,
}: {
  title: string;
  tools?: ComponentChildren;
  name?: string;
  children: ComponentChildren;
}): VNode {
  return (
    <section class={classes('card', name)} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}

export function Dialog({
  title,
  name,
  onClose,
  children,
}: {
  title: string;
  name?: string;
  onClose: () => void;
  children: ComponentChildren;
}): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class={name} onClose={onClose} aria-label={title}>
      <header>
        <h2>{title}</h2>
        <button onClick={() => dialog.current?.close()}>Close</button>
      </header>
      {children}
    </dialog>
  );
}

export function Empty({ title, children }: { title?: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty" role="status">
      {title && <strong>{title}</strong>}
      {children && <p>{children}</p>}
    </div>
  );
}

export const ProblemBanner = ({ children }: { children: ComponentChildren }): VNode => (
  <p class="problem" role="alert">
    {children}
  </p>
);

export function Await<Value>({
  loaded: { value, error },
  children,
}: {
  loaded: Loaded<Value>;
  children: (value: Value) => ComponentChildren;
}): VNode {
  if (value !== undefined) return <>{children(value)}</>;
  return error ? <ProblemBanner>{error.message}</ProblemBanner> : <Empty title="Loading…" />;
}

export type Tile = [label: string, value: string, tone?: string | false];

export function Tiles({ tiles }: { tiles: Tile[] }): VNode {
  return (
    <dl class="tiles">
      {tiles.map(([label, value, tone]) => (
        <div key={label} class={classes(tone)}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function DataTable({
  head,
  numeric = [],
  rows,
}: {
  head: string[];
  numeric?: number[];
  rows: ComponentChildren[][];
}): VNode {
  const align = (column: number): string => (numeric.includes(column) ? 'number' : '');
  return (
    <div class="scroll" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {head.map((name, column) => (
              <th class={align(column)}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells) => (
            <tr>
              {cells.map((cell, column) => (
                <td class={align(column)}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const Badge = ({ tone, children = tone }: { tone: string; children?: ComponentChildren }): VNode => (
  <span class={`badge ${tone}`}>{children}</span>
);
