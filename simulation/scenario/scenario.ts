import { z } from 'zod';
import type { LifecycleRules, StatedPlace } from '../../ledger/context/judging-context.js';
import type { BodyFormat, NamedKey } from '../../schemas/generated.js';
import { workloadComponent } from '../../schemas/routing.js';
import { reportVariableTypes } from './report-variables.js';
import { constraintsSection, healthCheck, systemCondition } from './checks-section.js';
import type { Definitions } from './definitions.js';
import { exploreSection } from './explore-section.js';
import type { FaultPlan } from './fault-plan.js';
import { type FaultEntry, faultEntry, type FaultTable } from './faults-section.js';
import { duration, expression } from '../../base/files/value-fields.js';
import { listOf, mapping, text } from '../../base/files/yaml-fields.js';
import { lifecycleSection, type PlaceSpec } from './lifecycle-section.js';
import { namesWhere, systemSection } from './system-section.js';
import { workloadSection } from './workload-section.js';

const plainKeys = mapping({
  name: text.optional(),
  extends: text.optional(),
  folder: text.optional(),
  seed: z.int().min(0).default(1),
  system: systemSection,
  workload: workloadSection.optional(),
  duration: duration.optional(),
  lifecycle: lifecycleSection,
  actions: listOf(text).default([]),
  situations: text.optional(),
  constraints: constraintsSection,
  abortIf: listOf(systemCondition).default([]),
  health: listOf(healthCheck).default([]),
  explore: exploreSection,
  expect: listOf(expression(reportVariableTypes, 'bool')).default([]),
});

/** The keys of a scenario file, each checked by itself and with its default filled in. */
export type ScenarioFile<Plan = FaultPlan> = z.output<typeof plainKeys> & { faults: FaultEntry<Plan>[] };

export const scenarioFile = <Plan extends FaultPlan>(
  actions: FaultTable<Plan>,
): z.ZodType<ScenarioFile<Plan>> =>
  mapping({
    ...plainKeys.shape,
    faults: listOf(faultEntry(actions))
      .nullable()
      .default([])
      .transform((faults) => faults ?? []),
  });

/** A scenario that has been checked as a whole, together with the contents of the files that it names. */
export interface Scenario<Plan = FaultPlan> extends ScenarioFile<Plan> {
  name: string;
  /** Commands run in this folder, and relative paths start from it. */
  folder: string;
  /** The file's text. */
  source: string;
  /** The variables of `system.envFile`. */
  fileVariables: Record<string, string>;
  /** The built-in kinds of fault, and those of the modules under `actions`. */
  actionTable: FaultTable<Plan>;
  situationNames: string[];
  /** The exchanges of the application that the situation rules read. */
  situationExchanges: string[];
  definitions: Definitions | undefined;
  bodyFormats: BodyFormat[];
  /** Throws if it names a component that is not among these. */
  checkNames(names: readonly string[]): void;
}

/** An observation reports which `where` conditions hold as the bits of one Avro int, which limits their number. */
export const maxConditions = 30;

const named = (keys: Record<string, string>): NamedKey[] =>
  Object.entries(keys).map(([name, key]) => ({ name, key }));

/** The `lifecycle` section in the form that adapters are sent and that the judge reads. */
export function rulesOf({
  system,
  workload,
  lifecycle,
  bodyFormats,
}: Pick<Scenario, 'system' | 'workload' | 'lifecycle' | 'bodyFormats'>): LifecycleRules {
  let bits = 0;
  const placeOf = ({ component, where, guess }: PlaceSpec): StatedPlace => ({
    component,
    ...(where === undefined ? { where: null, bit: 0 } : { where, bit: bits++ }),
    ...(guess && { isGuess: true }),
  });
  return {
    key: lifecycle.key ?? null,
    endsAt: lifecycle.endsAt.map((entry) => entry.map(placeOf)),
    mayEndAt: lifecycle.mayEndAt.map(placeOf),
    parked: lifecycle.parked ?? null,
    valid: lifecycle.valid ?? null,
    withinMs: lifecycle.within,
    componentKeys: named(lifecycle.keys.components),
    queueKeys: named(lifecycle.keys.queues),
    bodies: bodyFormats,
    earlyAckers: namesWhere(system, (spec) => spec.acks === 'early'),
    ...(system.fullyObserved && { isFullyObserved: true }),
    group: lifecycle.order?.by ?? null,
    // A fault can't tell the workload from a running system's own traffic, so both are judged.
    sources:
      workload && !system.isRunning ? [workloadComponent, ...namesWhere(system, (spec) => spec.job)] : null,
  };
}
