import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { withTimeout } from '../../../../base/clock.js';
import { codeOf } from '../../../../base/errors.js';
import { jsonOf } from '../../../../schemas/model/values.js';
import type { ActionSpec } from '../../action.js';
import { fieldsOfSituation } from '../../event.js';
import { Formula } from '../../formula.js';
import type { Attempt, Failure } from './attempt.js';

interface Invocation {
  command: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  input: string;
  /** The values to mask in what the command prints. */
  secrets: readonly string[];
}

/**
 * Runs the command, which is `$1`, beside a watcher that reads descriptor 3. Only the detector holds the other end. So if
 * the detector dies, even by SIGKILL, the read ends and the watcher kills the whole process group.
 */
const watched = '( (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & ); exec /bin/sh -c "$1" 3<&-';
const maxLoggedChars = 500;
const lastOutputMs = 1000;

function killGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL');
  } catch {
    // The group is already gone.
  }
}

/** The start of the output, with every character that belongs to a secret masked, also where the cut divides one. */
function masked(output: string, secrets: readonly string[]): string {
  const chars = output.slice(0, maxLoggedChars).split('');
  for (const secret of secrets)
    for (let at = output.indexOf(secret); at >= 0; at = output.indexOf(secret, at + 1))
      chars.fill('*', at, at + secret.length);
  return chars.join('').trim();
}

async function run(
  { command, cwd, env, input, secrets }: Invocation,
  signal: AbortSignal,
): Promise<Failure | undefined> {
  const child = spawn('/bin/sh', ['-c', watched, 'sh', command], {
    cwd,
    env,
    detached: true,
    stdio: ['pipe', 'ignore', 'pipe', 'pipe'],
  });
  const closed = new Promise((resolve) => child.on('close', resolve));
  const keptChars = maxLoggedChars + Math.max(0, ...secrets.map(({ length }) => length));
  let output = '';
  try {
    await once(child, 'spawn');
    child.stderr
      ?.setEncoding('utf8')
      .on('data', (text: string) => (output = (output + text).slice(0, keptChars)));
    // A command need not read its input.
    child.stdin?.on('error', () => {}).end(input);
    await once(child, 'exit', { signal });
  } finally {
    killGroup(child.pid);
    // A process that has left the group may keep the pipes open.
    await withTimeout(closed, lastOutputMs, 'Reading its output').catch(() => {});
    for (const pipe of child.stdio) pipe?.destroy();
  }
  if (child.exitCode === 0) return undefined;
  const how = child.signalCode ? `it was ended by ${child.signalCode}` : `it exited with ${child.exitCode}`;
  return { reason: [how, masked(output, secrets)].filter(Boolean).join(': '), isFinal: false };
}

/**
 * Runs the command for each situation. The shell is given the line as the rules file has it. The situation goes to its
 * standard input, and the values of `env` into its environment, so none of them is ever parsed as a part of that line.
 */
export function commandAttempt(spec: ActionSpec, cwd: string, secrets: readonly string[]): Attempt {
  const variables = Object.entries(spec.env ?? {}).map(
    ([name, source]) => [name, new Formula(source)] as const,
  );
  return async (situation, signal) => {
    const env = { ...process.env };
    for (const [name, formula] of variables) {
      const value = formula.of(fieldsOfSituation(situation));
      // With an empty variable, a command such as `rm -r "cache/$HOST"` would do something else than was meant.
      if (value === undefined || value === null)
        return { reason: `there is no value for ${name}`, isFinal: true };
      env[name] = typeof value === 'string' ? value : jsonOf(value);
    }
    try {
      return await run(
        { command: spec.command ?? '', cwd, env, input: `${jsonOf(situation)}\n`, secrets },
        signal,
      );
    } catch (error) {
      const code = String(codeOf(error));
      return ['E2BIG', 'ERR_INVALID_ARG_VALUE'].includes(code)
        ? { reason: 'a value of env is too long, or has a NUL character', isFinal: true }
        : { reason: `it could not be started: ${code}`, isFinal: false };
    }
  };
}
