/** What is in the editor. Only an Ecore file needs `version`, since it can't state its own. */
export interface Draft {
  source: string;
  version: string;
}

const starter = `name: gateways
version: 1
extends: eventsim

classes:
  Gateway:
    extends: Endpoint
    contains:
      sensors: Sensor*
  Sensor:
    extends: EPA
    attributes:
      battery: double
    constraints:
      - battery >= 20
`;

// The browser keeps the user's own draft, whose `path` is empty, and apart from it the unsaved changes to each stored
// metamodel.
const sourceKey = (path: string): string => `eventsim draft ${path}`.trim();
const versionKey = (path: string): string => `eventsim version ${path}`.trim();

export const newDraft: Draft = { source: starter, version: '1' };

export function keptDraft(path: string): Draft | undefined {
  const source = localStorage.getItem(sourceKey(path));
  return source === null ? undefined : { source, version: localStorage.getItem(versionKey(path)) ?? '1' };
}

export function keepDraft(path: string, { source, version }: Draft): void {
  localStorage.setItem(sourceKey(path), source);
  localStorage.setItem(versionKey(path), version);
}

export function discardDraft(path: string): void {
  for (const key of [sourceKey(path), versionKey(path)]) localStorage.removeItem(key);
}
