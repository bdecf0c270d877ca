// The terms in which the fault taxonomy classifies a fault, each with the plain words that a report uses for it.
import type { ClassifiedCause } from '../../recording/report.js';

const phases = { development: 'is built in during development', operational: 'arises at run time' };
const levels = { platform: 'the infrastructure', 'business logic': "the application's logic" };
const boundaries = { internal: 'inside the system', external: 'from outside the system' };
const persistences = { persistent: 'lasting', transient: 'temporary' };
const capabilities = { accidental: 'through an oversight', incompetence: 'through a misunderstanding' };
const sourceWords = {
  environment: 'the machines and the network',
  'external input': 'the data that comes in',
  'code functions': 'the code',
  'system state': 'the state that the system holds',
  'software assets': 'the software that is deployed',
  concepts: "the design's timing, dependencies or meaning",
};

type Sides = [
  phase: keyof typeof phases,
  level: keyof typeof levels,
  boundary: keyof typeof boundaries,
  persistence: keyof typeof persistences,
  dimension: 'software' | 'hardware',
  origin: 'natural' | 'human-made',
  capability: keyof typeof capabilities,
];

export type FaultClass =
  `${Sides[0]}, ${Sides[1]}, ${Sides[2]}, ${Sides[3]}, ${Sides[4]}, ${Sides[5]}, ${Sides[6]}`;
export type Source = keyof typeof sourceWords;

export function classified(fault: { name: string; classes: FaultClass; sources: Source[] }): ClassifiedCause {
  const { name, classes, sources } = fault;
  const [phase, level, boundary, persistence, dimension, origin, capability] = classes.split(', ') as Sides;
  const blame = origin === 'natural' ? 'by chance' : capabilities[capability];
  return {
    cause: name,
    class: { phase, level, boundary, persistence, dimension, origin, capability },
    sources: [...sources],
    inWords: {
      class: `a ${persistences[persistence]} ${dimension} fault in ${levels[level]}. It ${phases[phase]}, ${boundaries[boundary]}, ${blame}`,
      source: sources.map((source) => sourceWords[source]).join(', or '),
    },
  };
}
