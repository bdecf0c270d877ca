import type { Problem } from '../../base/files/yaml-file.js';
import { flatten } from './faults-section.js';
import type { ScenarioFile } from './scenario.js';

/** The faults that need more nodes than the scenario's broker has. */
export const nodeProblems = ({ system, faults }: ScenarioFile): Problem[] =>
  flatten(faults).flatMap(({ entry, path }) => {
    const { leastNodes = 0 } = 'fault' in entry ? entry.fault : {};
    const { nodes = 0 } = system.broker;
    if (leastNodes <= nodes || system.isRunning) return [];
    const message =
      nodes === 0
        ? `This fault needs a cluster. Under system, add broker: { nodes: ${Math.max(3, leastNodes)} }.`
        : `This fault needs ${leastNodes} nodes, and system.broker has ${nodes}.`;
    return [{ path: [...path, entry.key], message }];
  });

/** The faults that would keep the run from ending. One that is added from the console is healed by hand. */
export const endlessFaultProblems = ({ faults }: ScenarioFile): Problem[] =>
  flatten(faults).flatMap(({ entry, path, lineage }) =>
    'fault' in entry && entry.fault.needsEnd && lineage.every(({ forMs }) => forMs === undefined)
      ? [
          {
            path: [...path, entry.key],
            message: 'It blocks the workload too, so say with for how long it lasts.',
          },
        ]
      : [],
  );
