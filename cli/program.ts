import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import type { CodegenFlags } from './codegen.js';
import { exploredKinds } from '../simulation/scenario/explored-kinds.js';
import type { DemoOptions } from './demo.js';
import type { DiscoverFlags } from './discover.js';
import type { ExploreFlags } from './explore.js';
import type { PepaFlags } from './pepa.js';
import type { PredictFlags } from './predict.js';
import type { ExperimentFlags } from './experiments.js';
import { exitAtSignals, signal } from './interruption.js';
import { addMonitoringCommands } from './monitoring-commands.js';
import { type ConsoleFlags, repeated, wholeNumber } from './options.js';
import { complain } from './output.js';
import { refuseWindows } from './platform.js';
import type { ReportFlags } from './report.js';
import type { RunFlags } from './run.js';
import type { TraceFlags } from './trace.js';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };

/**
 * The command line. This file and monitoring-commands.ts declare every command with its flags and its help. Each
 * command's work is in the file of the same name beside them. Those files turn flags into settings, call the folder that
 * does the work, and print its result. For example, `eventsim run orders.yaml` calls run.ts, which loads the scenario,
 * runs it in a `Session` and returns the verdict as the exit code.
 */
export const program = new Command('eventsim')
  .description(
    'Breaks a RabbitMQ application on purpose, and tells you which events it lost, where, and why.',
  )
  .version(version)
  .configureOutput({ writeErr: complain })
  .addHelpText(
    'after',
    "\nExample:\n  eventsim discover --drive 'npm run seed' --out orders.yaml && eventsim explore orders.yaml",
  )
  .showHelpAfterError('Add --help to see the usage, with an example.')
  .hook('preAction', refuseWindows)
  .exitOverride();

const command = (usage: string, description: string, example: string): Command =>
  program
    .command(usage)
    .description(description)
    .option(
      '--broker <url>',
      'the RabbitMQ to use; for a cluster, the URL of each node, separated by commas',
      (url, earlier?: string) => [earlier, url].filter(Boolean).join(),
    )
    .option('--config <file>', 'a YAML or JSON file of settings')
    .addHelpText('after', `\nExample:\n  eventsim ${example}`);

const recordingCommand = (...args: Parameters<typeof command>): Command =>
  command(...args)
    .option('--seed <n>', 'decides which events the faults hit', wholeNumber)
    .option('--out <dir>', 'where to record (default: a new folder under .eventsim/)');

const withConsoleFlags = (own: Command): Command =>
  own
    .option('--host <address>', 'where the console listens (default: 127.0.0.1)')
    .option('--port <n>', "the console's port (default: 9480)", wholeNumber)
    .option('--tool <url>', 'the Tool whose metamodels the console edits')
    .option('--allow-exec', 'let the console run commands');

const withConsoleAndMetrics = (own: Command): Command =>
  withConsoleFlags(
    own.option('--console', 'watch it in a browser, and keep the console open afterwards'),
  ).option('--metrics-port <n>', 'serve metrics on this port', wholeNumber);

// Each command imports its code only when it is chosen, so that no command waits for another's libraries to load.
withConsoleAndMetrics(
  recordingCommand(
    'demo',
    'run the example under the same faults twice: fragile, then hardened',
    'demo --prices rates.csv --columns JPY,CHF',
  ),
)
  .option('--prices <file>', 'a CSV file to correlate, in place of the generated prices')
  .option('--columns <x,y>', 'the two columns of that file')
  .addOption(
    new Option('--decimal <mark>', 'its decimal mark, where the file leaves that open').choices([
      'point',
      'comma',
    ]),
  )
  .action(async (options: DemoOptions) => {
    process.exitCode = await (await import('./demo.js')).demo(options, signal);
  });

withConsoleAndMetrics(
  recordingCommand(
    'run <scenario>',
    'run a scenario and give a verdict',
    'run orders.yaml --seed 7 --out recording',
  ),
)
  .option('--junit <file>', 'also write JUnit XML')
  .option('--runs <n>', 'run it with this many seeds, and give one verdict', wholeNumber)
  .option('--latency', 'also print the latency of each component and hop')
  .option('--allow-destructive', 'let purgeQueue, deleteQueue and unbind act on the given broker')
  .action(async (path: string, options: RunFlags) => {
    process.exitCode = await (await import('./run.js')).run(path, options, signal);
  });

command(
  'discover',
  'watch an application at work, and write a scenario for it',
  "discover --from Procfile --drive 'npm run seed' --out orders.yaml",
)
  .option(
    '--from <file>',
    'a Procfile or a compose file; again for an AsyncAPI file whose examples to send',
    repeated,
    [],
  )
  .option(
    '--command <name: command>',
    'a program to start, written as in a Procfile; may be repeated',
    repeated,
    [],
  )
  .option('--skip <name>', 'leave this process or service out; may be repeated', repeated, [])
  .option('--env <file>', 'the variables of the programs (default: .env beside the Procfile)')
  .option('--setup <command>', 'runs before the programs start')
  .option('--drive <command>', 'makes the traffic, as your producer, tests or curl script do')
  .option('--samples <file>', 'events to send, as JSON Lines, a JSON array or CSV')
  .option('--to <queue or url>', 'where the samples go; with --exchange, their routing key')
  .option('--exchange <name>', 'the exchange that the samples go to')
  .option(
    '--for <duration>',
    "how long to watch (default: until --drive ends, or 10s of the application's own traffic)",
  )
  .option('--ready-within <duration>', 'how long a program may take to start', '30s')
  .option('--key <expression>', "an event's key in its first message, if several would do")
  .option('--effects <command>', 'prints the keys that were stored, for a store that the proxy does not read')
  .option('--allow-remote', 'let runs write to stores and services on other hosts')
  .option('--out <file>', 'where to write the scenario', 'scenario.yaml')
  .action(async (flags: DiscoverFlags) => {
    process.exitCode = await (await import('./discover.js')).discoverScenario(flags, signal);
  });

recordingCommand(
  'explore <scenario>',
  'search for faults that make a scenario fail, and shrink them',
  'explore orders.yaml --budget 3m',
)
  .option('--budget <duration>', 'how long it may take (default: 3m, or 15m on a cluster)')
  .option('--repeats <n>', 'how often each finding is run again', wholeNumber, 3)
  .option('--jobs <n>', 'how many trials run side by side, each on a broker of its own', wholeNumber, 1)
  .addOption(
    new Option('--also <faults...>', 'also try drop or purge, or kinds that the scenario skips').choices(
      exploredKinds,
    ),
  )
  .option('--junit <file>', 'also write JUnit XML')
  .option('--allow-destructive', "let it purge the components' queues on the given broker after each trial")
  .action(async (path: string, flags: ExploreFlags) => {
    process.exitCode = await (await import('./explore.js')).exploreScenario(path, flags, signal);
  });

program
  .command('predict')
  .argument('<dir>', 'a recording')
  .description("find a system's bottleneck and highest rate, and its latency under another load")
  .option('--rate <rate>', "such as 200/s (default: the recording's)")
  .option('--instances <component=n>', 'with this many instances; may be repeated', repeated, [])
  .option(
    '--concurrency <component=n>',
    'each working on this many events at once; may be repeated',
    repeated,
    [],
  )
  .option('--pepa <file>', 'also write the model as PEPA')
  .addHelpText('after', '\nExample:\n  eventsim predict recording --rate 500/s --instances billing=4')
  .action(async (folder: string, flags: PredictFlags) =>
    (await import('./predict.js')).predictFromRecording(folder, flags),
  );

program
  .command('pepa')
  .argument('<model>', 'a PEPA file')
  .description('solve a PEPA model, and find its deadlocks')
  .option('--set <rate=value>', "in place of the file's; may be repeated", repeated, [])
  .option('--transient <time>', 'also solve it for this time after the start')
  .option('--sweep <rate=from:to:points>', 'also solve it for each of these values, or those of rate=1,2,5')
  .option('--plot <file>', 'draw the sweep in this HTML file')
  .option('--max-states <n>', 'refuse a larger model (default: 250000)', wholeNumber)
  .addHelpText('after', '\nExample:\n  eventsim pepa queue.pepa --sweep arrival=1:20:20 --plot load.html')
  .action(async (path: string, flags: PepaFlags) => {
    // Solving blocks the event loop, so a signal handler would not run. There is also nothing to clean up.
    exitAtSignals();
    (await import('./pepa.js')).pepa(path, flags);
  });

withConsoleFlags(
  command(
    'console [scenario]',
    "watch systems in a browser, and break them by hand. With a scenario, keep that one's going",
    'console --broker amqp://localhost',
  ),
)
  .option('--runs <dir>', 'list the recordings here too; may be repeated', repeated, [])
  .option('--actions <file>', 'a module with your own faults; may be repeated', repeated, [])
  .option('--allow-destructive', 'let purgeQueue, deleteQueue and unbind act on the given broker')
  .action(async (path: string | undefined, flags: ConsoleFlags) =>
    (await import('./console.js')).openConsole(path, flags, signal),
  );

program
  .command('report')
  .argument('<dir>', 'a recording')
  .description('judge a recording again, or compare two')
  .option('--expect <expression>', "in place of the scenario's expect; may be repeated", repeated, [])
  .option('--scenario <file>', 'take the expectations and constraints from this scenario')
  .option('--compare <dir>', 'show what has changed since this other recording')
  .option('--junit <file>', 'also write JUnit XML')
  .option('--latency', 'also print the latency of each component and hop')
  .addHelpText('after', "\nExample:\n  eventsim report recording --expect 'latency.p99 < 50'")
  .action(async (folder: string, flags: ReportFlags) => {
    process.exitCode = await (await import('./report.js')).report(folder, flags);
  });

program
  .command('trace')
  .usage('[options] <dir> <key>, or --tool <url> <key>')
  .argument('<dir>', 'a recording; with --tool it is left out')
  .argument('[key]', "a lifecycle's key")
  .description("draw one lifecycle's causes and consequences")
  .option('--tool <url>', 'take it from this Tool')
  .option('--system <name>', 'which system, if the Tool knows several; NAME or NAME/VERSION')
  .option('--run <id>', 'from this run, in place of the monitored system')
  .addHelpText('after', '\nExample:\n  eventsim trace recording order-17')
  .action(async (first: string, second: string | undefined, flags: TraceFlags) =>
    (await import('./trace.js')).trace(first, second, flags),
  );

recordingCommand(
  'experiments',
  "repeat the original framework's experiments on the example, and compare the results",
  'experiments --only intercept',
)
  .option('--only <name>', 'just the series whose name starts with this; may be repeated', repeated, [])
  .action(async (flags: ExperimentFlags) => (await import('./experiments.js')).experiments(flags, signal));

addMonitoringCommands(program, command);

program
  .command('codegen')
  .argument('<metamodel>', 'a YAML or Ecore file')
  .description('write TypeScript, Avro schemas and a class diagram for a metamodel')
  .requiredOption('--out <dir>', 'where to write')
  .option('--pack', 'also write an npm tarball')
  .option('--model-version <n>', 'the version of an Ecore file (default: 1)', wholeNumber)
  .addHelpText('after', '\nExample:\n  eventsim codegen sensors.yaml --out generated --pack')
  .action(async (path: string, flags: CodegenFlags) => (await import('./codegen.js')).codegen(path, flags));

program
  .command('init')
  .argument('[file]', 'where to write it', 'scenario.yaml')
  .description('write a commented scenario to start from')
  .addHelpText('after', '\nExample:\n  eventsim init orders.yaml')
  .action(async (path: string, flags: { json?: boolean }) => (await import('./init.js')).init(path, flags));

for (const each of program.commands) each.option('--json', 'print only JSON on standard output');
