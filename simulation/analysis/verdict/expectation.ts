import { partsOfSuccess, type Tally } from '../../../ledger/outcome.js';
import {
  celValue,
  compile,
  pathsIn,
  firstLineOfError,
  valueAt,
} from '../../../base/expressions/expression.js';
import { counted } from '../../../base/text.js';
import type { ExpectationReport, LossRow, Measurements } from '../../recording/report.js';
import { reportVariableTypes } from '../../scenario/report-variables.js';

/** How many events succeeded, but may have been handled twice (`duplicated`) or stored twice (`doubled`). */
export interface Unsettled {
  duplicated: number;
  doubled: number;
}

/**
 * Yields the tallies that the run could have had, if `lost` of its unknown lifecycles were really lost and the rest
 * succeeded.
 */
function* resolutions(tally: Tally, lost: number): Generator<Tally> {
  const saved = tally.unknown - lost;
  for (const lostAs of ['failed', 'neverEntered'] as const) {
    for (const part of [undefined, ...partsOfSuccess]) {
      const resolved = { ...tally, succeeded: tally.succeeded + saved, lost: tally.lost + lost };
      resolved[lostAs] += lost;
      if (part) resolved[part] += saved;
      yield resolved;
    }
  }
}

/** Gives the report's `losses` as they would be if the first `lost` of the unknown lifecycles were really lost. */
function withLost(losses: readonly LossRow[], unknowns: readonly LossRow[], lost: number): LossRow[] {
  let left = lost;
  const added = unknowns.map((row) => {
    const count = Math.min(left, row.count);
    left -= count;
    return { ...row, count };
  });
  return [...losses, ...added.filter((row) => row.count > 0)];
}

/** Yields the values that `effects`, `order` and `outputs` could have had, if the events in doubt had turned out otherwise. */
function* otherResults({
  effects,
  order,
  outputs,
  lifecycles,
}: Measurements): Generator<Partial<Measurements>> {
  for (let more = 1; order && more <= order.unchecked; more++)
    yield { order: { ...order, outOfOrder: order.outOfOrder + more } };
  for (let more = 1; outputs && more <= lifecycles.unknown; more++) {
    yield { outputs: { ...outputs, different: outputs.different + more } };
    yield { outputs: { ...outputs, right: outputs.right + more / lifecycles.emitted } };
  }
  for (let more = 1; effects && more <= lifecycles.unknown; more++) {
    for (const part of ['stored', 'doubled', 'harmless'] as const)
      yield { effects: { ...effects, [part]: effects[part] + more } };
  }
}

/**
 * Evaluates one entry of `expect`. It passes or fails only if the answer is the same however the unknown lifecycles
 * really ended. For example, with 5 events lost and 6 unknown, `lifecycles.lost <= 10` is inconclusive.
 */
export function checkExpectation(
  expression: string,
  measured: Measurements,
  unknowns: readonly LossRow[],
  unsettled: Unsettled = { duplicated: 0, doubled: 0 },
): ExpectationReport {
  const paths = pathsIn(expression, reportVariableTypes);
  const observed = Object.fromEntries(paths.map((path) => [path.join('.'), valueAt(measured, path)]));
  const undecided = (reason: string): ExpectationReport => ({
    expression,
    result: 'inconclusive',
    observed,
    reason,
  });
  const holds = compile(expression, reportVariableTypes, 'bool');
  const variables = celValue(measured) as object;
  const tally = measured.lifecycles;
  if (tally.emitted === 0) return undecided('there was no traffic');

  const answers = new Set<unknown>();
  try {
    for (let lost = 0; lost <= tally.unknown && answers.size < 2; lost++) {
      const losses = celValue(withLost(measured.losses, unknowns, lost));
      for (const lifecycles of resolutions(tally, lost))
        answers.add(holds({ ...variables, losses, lifecycles: celValue(lifecycles) }));
    }
    for (const other of otherResults(measured)) {
      if (answers.size > 1) break;
      answers.add(holds({ ...variables, ...(celValue(other) as object) }));
      if (answers.size > 1 && other.order)
        return undecided(`the order of ${counted(other.order.unchecked, 'event')} is not known`);
    }
    const { effects } = measured;
    const differs = (other: object): boolean =>
      answers.size === 1 && !answers.has(holds({ ...variables, ...(celValue(other) as object) }));
    for (let more = 1; more <= unsettled.duplicated; more++) {
      if (differs({ lifecycles: { ...tally, duplicated: tally.duplicated + more } }))
        return undecided(`${counted(unsettled.duplicated, 'event')} may have been handled twice`);
    }
    for (let more = 1; effects && more <= unsettled.doubled; more++) {
      if (differs({ effects: { ...effects, doubled: effects.doubled + more } }))
        return undecided(
          effects.writtenAgain > 0
            ? `${counted(effects.writtenAgain, 'event')} written again, which may or may not have doubled the effect`
            : `the store has several lines for ${counted(unsettled.doubled, 'event')}, which may be parts or repeats`,
        );
    }
  } catch (error) {
    return undecided(`it could not be evaluated: ${firstLineOfError(error)}`);
  }
  if (answers.size > 1) return undecided(`${counted(tally.unknown, 'unknown lifecycle')} could change it`);
  return { expression, result: answers.has(true) ? 'pass' : 'fail', observed };
}

/**
 * Adjusts a result for a recording that lacks its end. An upper limit on losses or duplicates that has been exceeded
 * stays exceeded, so that failure stands. Any other result might have changed in the missing part.
 */
export function onPartOfRun(report: ExpectationReport): ExpectationReport {
  const isCeiling = /^\s*lifecycles\.(lost|failed|neverEntered|duplicated)\s*(==\s*0|<=?\s*\d+)\s*$/.test(
    report.expression,
  );
  return report.result === 'fail' && isCeiling
    ? report
    : { ...report, result: 'inconclusive', reason: 'the recording is cut short' };
}
