import { once } from 'node:events';
import { unwatchFile, watchFile } from 'node:fs';
import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { readTextFile } from '../base/files/text-file.js';
import { exitCodes, InputError, messageOf } from '../base/errors.js';
import { jsonOf } from '../schemas/model/values.js';
import { plain, plainJson } from '../base/text.js';
import { parseRuleSet, type RuleSet } from '../tool/situations/rule-set.js';
import { runRuleTests } from '../tool/situations/rule-tests.js';
import { detectInFile, type FileFlags } from './detect-file.js';
import type { CommonOptions } from './options.js';
import { settingsFrom } from './settings.js';
import { print, printJson } from './output.js';

export interface DetectFlags extends CommonOptions, Partial<FileFlags> {
  test?: string;
  json?: boolean;
  dataDir?: string;
  metricsPort?: number;
}

function test(load: () => RuleSet, path: string, json = false): number {
  const results = runRuleTests(readTextFile(path), path, load);
  if (json) printJson(results);
  for (const { name, problems, warnings } of json ? [] : results)
    print(
      [
        `${problems.length > 0 ? '✗' : '✓'} ${name}`,
        ...[...problems, ...warnings].map((each) => `    ${each}`),
        '',
      ]
        .map(plain)
        .join('\n'),
    );
  return results.some(({ problems }) => problems.length > 0) ? exitCodes.fail : exitCodes.pass;
}

async function serve(
  load: () => RuleSet,
  path: string,
  flags: DetectFlags,
  signal: AbortSignal,
): Promise<void> {
  const [{ DetectorService }, { createLog }] = await Promise.all([
    import('../tool/situations/live/service.js'),
    import('../runtime/log.js'),
  ]);
  const settings = await settingsFrom(flags, { dataDir: flags.dataDir, metricsPort: flags.metricsPort });
  const log = createLog('detector', settings.logLevel);
  // By default V8 lets the heap grow to four times the live data before it collects, which is too much for a service.
  setFlagsFromString('--heap-growing-percent=30');
  const failure = new AbortController();
  const service = await DetectorService.open(
    {
      set: load(),
      settings,
      log,
      onSituation: (situation) => process.stdout.write(`${plainJson(jsonOf(situation))}\n`),
      onError: (error) => failure.abort(error),
    },
    signal,
  );
  let metrics;
  try {
    if (settings.metricsPort !== null) {
      const [{ serveMetrics }, { detectorMetrics }] = await Promise.all([
        import('../runtime/metrics.js'),
        import('../tool/situations/live/metrics.js'),
      ]);
      metrics = await serveMetrics(
        detectorMetrics(() => service.detector, service.begun, service.calls),
        { ...settings, port: settings.metricsPort },
      );
    }
    const ports = await service.start();
    watchFile(path, { interval: 500 }, () => {
      try {
        service.reload(load());
        log.info('the rules are reloaded');
      } catch (error) {
        log.error(`the rules stay as they were: ${messageOf(error)}`);
      }
    });
    log.info({ ports, metrics: metrics?.url }, 'the detector is ready');
    const ending = AbortSignal.any([signal, failure.signal]);
    if (!ending.aborted) await once(ending, 'abort');
  } finally {
    unwatchFile(path);
    await Promise.all([service.stop(), metrics?.close()]);
  }
  failure.signal.throwIfAborted();
  log.info(
    { ...service.detector.counts, shortfalls: service.detector.shortfalls },
    'the detector has stopped',
  );
}

export async function detect(path: string, flags: DetectFlags, signal: AbortSignal): Promise<number> {
  const { input, format } = flags;
  const load = (): RuleSet => parseRuleSet(readTextFile(path), path, format);
  const fileOnlyFlag = (['as', 'until', 'late', 'decimal', 'column'] as const).find(
    (name) => flags[name] !== undefined,
  );
  if (input === undefined && fileOnlyFlag) throw new InputError(`--${fileOnlyFlag} goes with --input.`);
  // A reader such as `head` may close our output when it has read enough, and that is not an error.
  process.stdout.on('error', () => process.exit(exitCodes.pass));
  if (
    flags.late !== undefined &&
    [path, input].some((other) => other !== undefined && resolve(other) === resolve(flags.late ?? ''))
  )
    throw new InputError('--late would overwrite a file that is being read.');
  if (flags.test !== undefined) return test(load, flags.test, flags.json);
  if (input === undefined && format === undefined) await serve(load, path, flags, signal);
  else await detectInFile(load(), { ...flags, input: input ?? '-' }, signal);
  return exitCodes.pass;
}
