import type { VNode } from 'preact';

export interface Compatibility {
  name: string;
  version: number;
  /** Why this version could not read what earlier ones wrote. */
  breaks: string[];
  /** Why the version before could not read what this one writes. */
  oldReaders: string[];
}

export const isBreaking = ({ breaks, oldReaders }: Compatibility): boolean =>
  breaks.length + oldReaders.length > 0;

/** Says what a new version of a metamodel breaks, and for whom. */
export function BreakingChanges({ name, version, breaks, oldReaders }: Compatibility): VNode {
  const label = `${name}@${version}`;
  const groups = [
    [`Programs that move to ${label} could not read the elements that earlier versions have stored.`, breaks],
    [`Programs that still use the version before could not read what ${label} writes.`, oldReaders],
  ] as const;
  return (
    <>
      {groups.map(
        ([whom, reasons]) =>
          reasons.length > 0 && (
            <div class="breaking">
              <strong>{whom}</strong>
              {reasons.map((reason) => (
                <p>{reason}</p>
              ))}
            </div>
          ),
      )}
    </>
  );
}
