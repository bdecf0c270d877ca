import { spawnSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { loadSettings } from '#dist/runtime/settings.js';
import { findProgram } from '#dist/simulation/testbed/broker/installation.js';
import { fromConda } from './programs.js';

const hasLibraries = (python) =>
  python &&
  spawnSync(python, ['-c', 'import pika, celery, avro, psycopg2'], { timeout: 60_000 }).status === 0;

let found;

/** A PATH whose `python3` has pika, Celery, psycopg2 and Apache's avro. Debian's is not always the first. */
export function pathWithPython() {
  const prefix = join(loadSettings().cacheDir, 'test-python');
  const own = join(prefix, 'bin/python3');
  found ??= ['/usr/bin/python3', findProgram('python3'), own].find(hasLibraries);
  found ??= join(
    fromConda(
      'python',
      ['python=3.11', 'pika', 'celery', 'avro', 'psycopg2'],
      'python3-pika python3-celery python3-avro python3-psycopg2',
    ),
    'python3',
  );
  return dirname(found) + delimiter + process.env.PATH;
}
