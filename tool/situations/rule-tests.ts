import { z } from 'zod';
import { duration } from '../../base/files/value-fields.js';
import { jsonOf, parseExactly } from '../../schemas/model/values.js';
import { nearest, quoted } from '../../base/text.js';
import { mapping, name, text } from '../../base/files/yaml-fields.js';
import { YamlFile } from '../../base/files/yaml-file.js';
import { Detector } from './detector.js';
import type { DetectedSituation } from './event.js';
import type { RuleSet } from './rule-set.js';

const testsFile = mapping({
  tests: z
    .array(
      mapping({
        name: text,
        events: z.array(
          mapping({
            at: duration.optional(),
            from: name.optional(),
            event: z.union([z.string(), z.record(z.string(), z.unknown())]),
          }),
        ),
        until: duration.optional(),
        expect: z.array(z.looseObject({ situation: name })),
      }),
    )
    .min(1),
});

export interface TestResult {
  name: string;
  /** The list is empty if the test passed. */
  problems: string[];
  /** What the detector had to skip, which may mean that a rule was not really tested. */
  warnings: string[];
}

/**
 * Whether a value matches what a test expects. A mapping may have extra keys, and fractions need only agree to nine
 * digits.
 */
function fits(actual: unknown, expected: unknown): boolean {
  if (typeof expected === 'number' && typeof actual === 'number')
    return Number.isInteger(expected) && Number.isInteger(actual)
      ? actual === expected
      : Math.abs(actual - expected) <= 1e-9 * Math.abs(expected);
  if (typeof expected !== 'object' || expected === null || typeof actual !== 'object' || actual === null)
    return actual === expected;
  if (Array.isArray(expected) && expected.length !== (actual as unknown[]).length) return false;
  return Object.entries(expected).every(([key, value]) =>
    fits((actual as Record<string, unknown>)[key], value),
  );
}

const inShort = ({ situation, phase, time, key, values }: DetectedSituation): string =>
  jsonOf({ situation, phase, time, key, values });

/**
 * Runs the tests in a YAML file. `load` is called for each test, because a rule set counts its failures and so
 * can't be shared. Throws an InputError if the file is not valid.
 */
export function runRuleTests(source: string, path: string, load: () => RuleSet): TestResult[] {
  const file = new YamlFile(source, path);
  return file.as(testsFile).tests.map(({ name: title, events, until, expect }, number) => {
    const found: DetectedSituation[] = [];
    const detector = new Detector(load(), {
      situation: (situation) => found.push(situation),
      late() {},
      overflowed() {},
    });
    const inputs = [...detector.inputs.keys()];
    let atMs = 0;
    events.forEach(({ at, from = inputs.length === 1 ? inputs[0] : undefined, event }, index) => {
      const message =
        from === undefined || !inputs.includes(from)
          ? `Add from, to say which input this event belongs to.${from === undefined ? '' : ` There is no ${quoted(from)}.${nearest(from, inputs)}`}`
          : detector.take(from, typeof event === 'string' ? event : jsonOf(event), (atMs = at ?? atMs));
      file.refuse(message === undefined ? [] : [{ path: ['tests', number, 'events', index], message }]);
    });
    detector.finish(until);
    const problems = Array.from({ length: Math.max(found.length, expect.length) }, (_, index) => {
      const [actual, expected] = [found[index], expect[index]];
      if (actual && expected && fits(parseExactly(jsonOf(actual)), expected)) return [];
      return [
        `${file.placeOf(['tests', number, 'expect', index])}: expected ${expected ? jsonOf(expected) : 'no more'}, and got ${actual ? inShort(actual) : 'no more'}`,
      ];
    });
    return { name: title, problems: problems.flat().slice(0, 10), warnings: detector.shortfalls };
  });
}
