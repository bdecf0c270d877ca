import { XMLBuilder } from 'fast-xml-parser';
import { redact } from '../../base/secrets.js';
import { plain } from '../../base/text.js';
import { type CheckResult, checksOf } from './checks.js';
import type { Report } from '../recording/report.js';
import { summaryOf } from './summary.js';

type TestCase = Omit<CheckResult, 'kind'> & { kind: string };

const builder = new XMLBuilder({
  ignoreAttributes: false,
  format: true,
  suppressEmptyNode: true,
  suppressBooleanAttributes: false,
});

/**
 * An inconclusive case is reported as an error. It is not reported as skipped, because a CI server would show that as
 * green.
 */
export function suiteOf(name: string, cases: readonly TestCase[], runTimeMs: number, output: string): string {
  const counts = {
    '@_name': plain(name),
    '@_tests': cases.length,
    '@_failures': cases.filter(({ result }) => result === 'fail').length,
    '@_errors': cases.filter(({ result }) => result === 'inconclusive').length,
    '@_time': (runTimeMs / 1000).toFixed(3),
  };
  const testcase = cases.map(({ kind, name: check, result, detail }) => ({
    '@_classname': plain(`${name}.${kind}`),
    '@_name': plain(redact(check)),
    // All cases come from one run, and GitLab adds up their times, so each gets an equal share.
    '@_time': (runTimeMs / cases.length / 1000).toFixed(3),
    ...(result !== 'pass' && {
      [result === 'fail' ? 'failure' : 'error']: {
        '@_type': result,
        '@_message': plain(redact(detail)),
        // GitLab shows only this text, and not the message or the suite's output.
        '#text': `${plain(redact(detail))}\n\n${redact(output)}`.trimEnd(),
      },
    }),
  }));
  return builder.build({
    '?xml': { '@_version': '1.0', '@_encoding': 'UTF-8' },
    testsuites: { ...counts, testsuite: { ...counts, testcase, 'system-out': redact(output) } },
  });
}

const evidenceName = 'the run has the evidence for a verdict';

export const evidenceCase = (reasons: readonly string[]): TestCase => ({
  kind: 'run',
  name: evidenceName,
  result: reasons.length > 0 ? 'inconclusive' : 'pass',
  detail: reasons.join(' '),
});

export const junitOf = (report: Report): string =>
  suiteOf(
    report.name,
    [...checksOf(report), evidenceCase(report.reasons)],
    report.runTimeMs,
    summaryOf(report),
  );

export const unfinishedJunit = (name: string): string =>
  suiteOf(name, [evidenceCase(['The run did not finish.'])], 0, '');

/**
 * Whether EventSim wrote this JUnit file, and so may replace it. Ours have one suite, which has the case on evidence. A
 * file that merges ours with other suites belongs to the user.
 */
export const isOurJunit = (text: string): boolean =>
  text.startsWith('<?xml') &&
  text.split('<testsuite ').length === 2 &&
  text.includes(`.run" name="${evidenceName}"`);
