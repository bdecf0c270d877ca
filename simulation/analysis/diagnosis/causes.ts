import type { RunFacts, Sighting } from './symptom.js';
import type { SymptomName } from './symptoms.js';
import { taxonomy } from './taxonomy.js';
import type { TaxonomyFault } from './taxonomy-fault.js';

/**
 * What the causes of one finding are chosen from: its symptom and place, and all the symptoms `seen` anywhere in the
 * run.
 */
export interface CauseEvidence {
  symptom: SymptomName;
  sighting: Sighting;
  seen: ReadonlySet<SymptomName>;
  facts: RunFacts;
}

const wasAnyCutOff = ({ facts }: CauseEvidence): boolean =>
  [...facts.context.ledger.incarnations.values()].some(({ severs }) =>
    [...severs.values()].some(({ isLeave }) => !isLeave),
  );

/**
 * Each of these causes would have left other evidence beside the symptom. It is ruled out if its function returns
 * false.
 */
const requiredEvidence: Record<string, (evidence: CauseEvidence) => boolean> = {
  'node failure': ({ seen, facts }) =>
    seen.has('node failure') ||
    facts.finalState.cluster !== undefined ||
    (seen.has('broker away') && !facts.injections.kinds.has('restartBroker')),
  'migration failure': ({ facts }) => facts.injections.kinds.has('stop'),
  unreachability: (evidence) => evidence.symptom !== 'node failure' || wasAnyCutOff(evidence),
  'duplicate subscription': ({ seen }) => seen.has('doubled consumers'),
  // A policy may set a length limit too, and the run knows the policies only if it knows all of the broker's
  // definitions.
  'buffer overflow': ({ facts: { context } }) =>
    context.ledger.topology.maxLengths.size > 0 || !context.system.knowsBindings,
  'endpoint address change': ({ symptom, seen }) =>
    symptom !== 'vanished messages' || seen.has('missing queue') || seen.has('rerouted messages'),
  // A binding that can never match would have let nothing through, so any delivery on that hop rules this cause out.
  'unmatchable filter': ({ symptom, sighting, facts }) =>
    symptom !== 'vanished messages' || !facts.waits.transits.has(sighting.at),
};

/**
 * Gives the causes in the taxonomy that fit a sighting. If an injected fault is known to have taken the messages, only
 * the causes that it stands for are given. Those that the run injected come first, and then those that explain the most
 * of the run's other symptoms.
 */
export function causesOf(evidence: CauseEvidence): string[] {
  const { symptom, sighting, seen, facts } = evidence;
  if (sighting.causes) return sighting.causes;
  const fitting = taxonomy.filter(({ shownBy }) => shownBy.includes(symptom));
  const possible = fitting.filter(({ name }) => requiredEvidence[name]?.(evidence) ?? true);
  const proven = possible.filter(({ injectedBy }) => injectedBy.includes(sighting.takenBy ?? ''));
  const wasInjected = ({ injectedBy }: TaxonomyFault): number =>
    Number(injectedBy.some((kind) => facts.injections.kinds.has(kind)));
  const support = ({ shownBy }: TaxonomyFault): number => shownBy.filter((name) => seen.has(name)).length;
  return (proven.length > 0 ? proven : possible)
    .toSorted((a, b) => wasInjected(b) - wasInjected(a) || support(b) - support(a))
    .map(({ name }) => name);
}
