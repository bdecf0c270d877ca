import type { RunFacts, Sighting } from './symptom.js';
import type { SymptomName } from './symptoms.js';
import { taxonomy, type TaxonomyFault } from './taxonomy.js';

/** A symptom at one place, with all the symptoms that the run showed anywhere. */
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

/** Each of these faults would have left a trace beside the symptom. With no such trace, it is ruled out. */
const traces: Record<string, (evidence: CauseEvidence) => boolean> = {
  'node failure': ({ seen, facts }) =>
    seen.has('node failure') || (seen.has('broker away') && !facts.injections.kinds.has('restartBroker')),
  'migration failure': ({ facts }) => facts.injections.kinds.has('stop'),
  unreachability: (evidence) => evidence.symptom !== 'node failure' || wasAnyCutOff(evidence),
  'duplicate subscription': ({ seen }) => seen.has('doubled consumers'),
  // A limit may be set by a policy, which only a broker of our own shows.
  'buffer overflow': ({ facts: { context } }) =>
    context.ledger.topology.maxLengths.size > 0 || !context.system.knowsBindings,
  'endpoint address change': ({ symptom, seen }) =>
    symptom !== 'vanished messages' || seen.has('missing queue') || seen.has('rerouted messages'),
  // A binding that can never match would have let nothing through on that hop.
  'unmatchable filter': ({ symptom, sighting, facts }) =>
    symptom !== 'vanished messages' || !facts.waits.transits.has(sighting.at),
};

/**
 * The faults of the taxonomy that fit a sighting. First come those that the run injected, and then those that account
 * for most of its other symptoms.
 */
export function causesOf(evidence: CauseEvidence): string[] {
  const { symptom, sighting, seen, facts } = evidence;
  if (sighting.causes) return sighting.causes;
  const fitting = taxonomy.filter(({ shownBy }) => shownBy.includes(symptom));
  const possible = fitting.filter(({ name }) => traces[name]?.(evidence) ?? true);
  const proven = possible.filter(({ injectedBy }) => injectedBy.includes(sighting.takenBy ?? ''));
  const wasInjected = ({ injectedBy }: TaxonomyFault): number =>
    Number(injectedBy.some((kind) => facts.injections.kinds.has(kind)));
  const support = ({ shownBy }: TaxonomyFault): number => shownBy.filter((name) => seen.has(name)).length;
  return (proven.length > 0 ? proven : possible)
    .toSorted((a, b) => wasInjected(b) - wasInjected(a) || support(b) - support(a))
    .map(({ name }) => name);
}
