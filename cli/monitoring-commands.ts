import { type Command, Option } from 'commander';
import type { BrokerFlags } from './broker.js';
import type { DetectFlags } from './detect.js';
import type { LifecyclesFlags } from './lifecycles.js';
import type { ProxyFlags } from './proxy.js';
import type { ToolOptions } from './tool.js';
import { signal } from './interruption.js';
import { repeated, wholeNumber } from './options.js';

/** Declares the commands that monitor a system, with no run. `command` declares one that needs a broker. */
export function addMonitoringCommands(
  program: Command,
  command: (usage: string, description: string, example: string) => Command,
): void {
  program
    .command('broker')
    .description('start a private RabbitMQ that stays up, for monitoring and for runs that start at once')
    .option('--config <file>', 'a YAML or JSON file of settings')
    .addHelpText('after', '\nExample:\n  eventsim broker --json')
    .action(async (flags: BrokerFlags) => (await import('./broker.js')).broker(flags, signal));

  command(
    'tool',
    'keep the live model of monitored systems, and serve it with their metrics',
    'tool --broker amqp://localhost --port 9470',
  )
    .option(
      '--scenario <file>',
      "count that system's events by its lifecycle section; may be repeated",
      repeated,
      [],
    )
    .option('--upstream <url>', "the programs' broker, if monitoring has another")
    .option(
      '--constraints <file>',
      'keep checking those of this file or scenario; may be repeated',
      repeated,
      [],
    )
    .option('--metamodel <file>', 'store this metamodel first; may be repeated', repeated, [])
    .option('--data-dir <dir>', 'where it stores (default: ~/.local/share/eventsim)')
    .option('--host <address>', 'where to listen (default: 127.0.0.1)')
    .option('--port <n>', 'the HTTP port (default: 9470)', wholeNumber)
    .option('--partitions <n>', 'how many Tools share the lifecycles (default: 1)')
    .option('--partition <n>', 'which of them this is, from 1')
    .option('--sample-one-in <n>', 'follow only one key in this many (default: 1)')
    .option('--heartbeat-interval <duration>', 'how often adapters are expected to report (default: 1s)')
    .option('--heartbeat-tolerance <n>', 'how many intervals an instance may stay silent (default: 3)')
    .action(async (options: ToolOptions) => {
      process.exitCode = await (await import('./tool.js')).tool(options, signal);
    });

  command(
    'proxy',
    'observe programs in any language, by standing between them and their broker',
    'proxy --broker amqp://localhost --listen billing=5673 --key body.orderId',
  )
    .option(
      '--listen <[component=][host:]port>',
      'a port to listen on; may be repeated (default: 5673, on loopback)',
      repeated,
      [],
    )
    .addOption(
      new Option('--name-by <what>', 'what names the component on a port that names none')
        .choices(['connection', 'user'])
        .default('connection'),
    )
    .option('--upstream <url>', "the programs' broker, if monitoring has another")
    .addOption(
      new Option(
        '--scenario <file>',
        "take the system's name and its lifecycle section from this file",
      ).conflicts('key'),
    )
    .option('--system <name>', 'the system that the components belong to')
    .option('--key <expression>', 'which lifecycle a message belongs to (default: its traceparent)')
    .option('--sample-one-in <n>', 'report only one key in this many, as the Tool follows (default: 1)')
    .option('--metrics-port <n>', 'serve metrics on this port', wholeNumber)
    .option('--tls-cert <file>', 'serve amqps with this PEM certificate')
    .option('--tls-key <file>', 'its private key')
    .addOption(new Option('--plan <file>').hideHelp())
    .action(async (flags: ProxyFlags) => {
      process.exitCode = await (await import('./proxy.js')).proxy(flags, signal);
    });

  command(
    'detect <rules>',
    'find situations in live events, or in a file',
    'detect squid.yaml --input access.log --format squid',
  )
    .option('--input <file>', 'read this file, or - for standard input, in place of live inputs')
    .addOption(
      new Option('--format <name>', 'its format (default: that of its input)').choices([
        'json',
        'csv',
        'graphite',
        'squid',
      ]),
    )
    .option('--as <input>', 'the input that the file stands for, if several could')
    .option('--until <time>', 'after the file, let the clock go on to this time')
    .option('--late <file>', 'write its late events here')
    .addOption(
      new Option('--decimal <mark>', "a CSV file's decimal mark, where it leaves that open").choices([
        'point',
        'comma',
      ]),
    )
    .option('--column <name=type>', 'read this CSV column as text, or as a number; may be repeated', repeated)
    .option('--test <file>', 'run these tests of the rules')
    .option('--data-dir <dir>', 'where it keeps its state (default: ~/.local/share/eventsim)')
    .option('--metrics-port <n>', 'serve metrics on this port', wholeNumber)
    .action(async (path: string, flags: DetectFlags) => {
      process.exitCode = await (await import('./detect.js')).detect(path, flags, signal);
    });

  program
    .command('lifecycles')
    .description('print the keys of the lost events that a Tool keeps, or those of another outcome')
    .option('--tool <url>', "the Tool's address")
    .option('--system <name>', 'which system, if the Tool knows several; NAME or NAME/VERSION')
    .option('--run <id>', 'from this run, in place of the monitored system')
    .option('--outcome <list>', 'such as unknown, stuck, late or duplicated', 'lost')
    .option('--from <component>', 'only those that stopped after this component')
    .option('--to <component>', 'only those that stopped in this component, or on the way to it')
    .option('--cause <text>', 'only those with this cause')
    .option('--since <time>', 'only those counted since then, such as 2026-03-01T12:00:00Z')
    .addHelpText('after', '\nExample:\n  eventsim lifecycles --tool http://127.0.0.1:9470 > lost.txt')
    .action(async (flags: LifecyclesFlags) => {
      process.exitCode = await (await import('./lifecycles.js')).lifecycles(flags);
    });
}
