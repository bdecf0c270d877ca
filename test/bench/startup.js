// How long an installed EventSim takes to start and exit, as a multiple of the time that Node takes to run nothing, and
// how much a user installs.
import { execFileSync } from 'node:child_process';
import { folderWith } from '../support/files.js';
import { installPackage } from '../support/package.js';
import { byTurns, spread } from './turns.js';

const rounds = 9;

export default async function startup() {
  const cwd = folderWith();
  const { dependencies } = installPackage(cwd);
  const outputOf = (command, args) => execFileSync(command, args, { cwd, encoding: 'utf8', timeout: 30_000 });
  const timeOf = (args) => () => {
    const startMs = performance.now();
    outputOf(process.execPath, args);
    return performance.now() - startMs;
  };
  const samples = await byTurns(
    {
      bare: timeOf(['-e', '']),
      help: timeOf(['node_modules/eventsim/dist/cli/main.js', '--help']),
      probe: timeOf(['--import', 'eventsim/register', '-e', '']),
    },
    rounds,
  );
  const kilobytesOnDisk = parseInt(outputOf('du', ['-sk', 'node_modules']));
  return {
    helpTimeVsBareNode: spread(samples.map(({ help, bare }) => help / bare)),
    probeLoadTimeVsBareNode: spread(samples.map(({ probe, bare }) => probe / bare)),
    installPackages: spread([1 + dependencies.length]),
    installMb: spread([kilobytesOnDisk / 1024]),
  };
}
