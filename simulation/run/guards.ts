import { nowMs, sleep, until } from '../../base/clock.js';
import { Condition } from '../../constraints/condition.js';
import { ViolationTracker } from '../../constraints/violations.js';
import type { Sample } from '../../constraints/variables.js';
import { InputError } from '../../base/errors.js';
import { plain, seconds } from '../../base/text.js';
import type { HealthCheck } from '../scenario/checks-section.js';
import { answersWith2xx } from '../testbed/fleet/readiness.js';
import type { HealthRecord } from '../recording/manifest.js';
import type { Sampler } from './sampler.js';
import type { Testbed } from '../testbed/testbed.js';

const longestGraceWaitMs = 60_000;

const described = (observed: Record<string, unknown>): string =>
  Object.entries(observed)
    .map(([path, value]) => `${path} = ${JSON.stringify(value)}`)
    .join(', ');

type GuardParts = Pick<Testbed, 'scenario' | 'constraints' | 'monitor' | 'shell' | 'signal'>;

/** Runs the health checks before and after a run, and evaluates `abortIf` on each sample in between. */
export class Guards {
  readonly #abort = new AbortController();
  readonly #testbed: GuardParts;
  readonly #sampler: Sampler;
  readonly #trackers = new Map<object, ViolationTracker>();
  readonly #answered = new Set<string>();
  #isArmed = false;

  constructor(testbed: GuardParts, sampler: Sampler) {
    this.#testbed = testbed;
    this.#sampler = sampler;
  }

  /** Aborted when an `abortIf` holds. Its reason is a sentence that says which. */
  get aborted(): AbortSignal {
    return this.#abort.signal;
  }

  /** Throws if the system is unhealthy to begin with. An expression with no data yet doesn't hold the run up. */
  async checkBefore(): Promise<void> {
    const failed = (await this.#health(true)).find(({ result }) => result !== 'pass');
    if (failed)
      throw new InputError(
        `The system is not healthy before the faults, so none was injected. ${plain(`${failed.check}: ${failed.reason}`)}.`,
      );
  }

  begin(startMs: number): void {
    const { scenario, constraints } = this.#testbed;
    const { gauges } = this.#testbed.monitor;
    const conditions = scenario.abortIf.map((expression) => ({
      expression,
      condition: new Condition({ component: null, expression }),
    }));
    this.#isArmed = true;
    this.#sampler.on('sample', (sample: Sample) => {
      for (const constraint of [...constraints, ...gauges.declared].filter(({ graceMs }) => graceMs > 0)) {
        const tracker = this.#trackers.get(constraint) ?? new ViolationTracker(constraint);
        this.#trackers.set(constraint, tracker);
        tracker.take(sample);
      }
      for (const { expression, condition } of this.#isArmed ? conditions : []) {
        const answer = condition.of(sample);
        if (answer.is !== 'no data') this.#answered.add(expression);
        // If the expression can't be evaluated, it no longer protects the system, so that aborts the run too.
        const why =
          answer.is === 'true'
            ? `held (${described(answer.observed)})`
            : answer.is === 'error' && `could not be evaluated (${answer.reason})`;
        if (why)
          this.#abort.abort(
            `The run was aborted at ${seconds(sample.timeMs - startMs)}, when ${expression} ${why}.`,
          );
      }
    });
  }

  /** The `abortIf` expressions that never had the data to be evaluated. */
  get unanswered(): string[] {
    return this.#testbed.scenario.abortIf.filter((expression) => !this.#answered.has(expression));
  }

  /** Stops evaluating `abortIf`. Once the faults are healed, aborting would protect nothing. */
  disarm(): void {
    this.#isArmed = false;
  }

  /** If a constraint is false but still within its grace period, this also waits until it recovers or is violated. */
  async checkAfter(): Promise<HealthRecord[]> {
    const records = await this.#health(false);
    await this.#sampler.takeFresh();
    const isSettled = (): boolean => ![...this.#trackers.values()].some((tracker) => tracker.isInGrace);
    await until(isSettled, { timeoutMs: longestGraceWaitMs, signal: this.#testbed.signal });
    return records;
  }

  #health(isBefore: boolean): Promise<HealthRecord[]> {
    const { scenario, signal } = this.#testbed;
    return Promise.all(
      scenario.health.map(async (check, index) => {
        const startMs = nowMs();
        for (;;) {
          const record = await this.#try(check, index, isBefore);
          if (record.result === 'pass' || nowMs() - startMs >= check.withinMs) return record;
          await sleep(200, signal);
        }
      }),
    );
  }

  async #try(check: HealthCheck, index: number, isBefore: boolean): Promise<HealthRecord> {
    const { shell } = this.#testbed;
    const outcome = (name: string, isHealthy: boolean, reason: string): HealthRecord =>
      isHealthy ? { check: name, result: 'pass' } : { check: name, result: 'fail', reason };
    // A command or an address may hold a password, so such a check goes by its name or by its place in the list.
    const nameAs = (kind: string): string => check.name ?? `health check ${index + 1} (${kind})`;
    if ('http' in check)
      return outcome(nameAs('http'), await answersWith2xx(check.http), 'it did not answer with 2xx');
    if ('command' in check) {
      const problem = await shell.problemWith(shell.stepSpec(check.command, `health-${index + 1}`));
      return outcome(nameAs('command'), problem === undefined, 'it did not exit with 0');
    }
    const sample = await this.#sampler.takeFresh();
    const answer = sample
      ? new Condition({ component: null, expression: check.holds }).of(sample)
      : ({ is: 'error', reason: 'there is no broker' } as const);
    if ('observed' in answer)
      return outcome(check.holds, answer.is === 'true', `observed ${described(answer.observed)}`);
    if (answer.is === 'no data' && isBefore) return { check: check.holds, result: 'pass' };
    return {
      check: check.holds,
      result: 'inconclusive',
      reason:
        answer.is === 'error' ? `it could not be evaluated: ${answer.reason}` : 'there was no data for it',
    };
  }
}
