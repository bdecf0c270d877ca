import { XMLBuilder } from 'fast-xml-parser';
import { redact } from '../../base/secrets.js';
import { plain } from '../../base/text.js';
import { type Check, checksOf } from './checks.js';
import type { Report } from '../recording/report.js';
import { summaryOf } from './summary.js';

type Case = Omit<Check, 'kind'> & { kind: string };

const builder = new XMLBuilder({
  ignoreAttributes: false,
  format: true,
  suppressEmptyNode: true,
  suppressBooleanAttributes: false,
});

/** What is inconclusive is an error and not a skip, which a CI server would show as green. */
function suiteOf(name: string, cases: readonly Case[], runTimeMs: number, output: string): string {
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
    // The cases share one run, and GitLab adds up their times.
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

const evidence = (reasons: readonly string[]): Case => ({
  kind: 'run',
  name: evidenceName,
  result: reasons.length > 0 ? 'inconclusive' : 'pass',
  detail: reasons.join(' '),
});

export const junitOf = (report: Report): string =>
  suiteOf(report.name, [...checksOf(report), evidence(report.reasons)], report.runTimeMs, summaryOf(report));

export const unfinishedJunit = (name: string): string =>
  suiteOf(name, [evidence(['The run did not finish.'])], 0, '');

/** Each file of ours has one suite, with the case on evidence. One that merges it with others' suites is not ours. */
export const isOurJunit = (text: string): boolean =>
  text.startsWith('<?xml') &&
  text.split('<testsuite ').length === 2 &&
  text.includes(`.run" name="${evidenceName}"`);
