import { progressOn } from '../simulation/render/progress.js';
import { serveBroker } from '../simulation/testbed/broker/standing/serve.js';
import { settingsFrom } from './settings.js';
import { print, programName } from './output.js';

export interface BrokerFlags {
  config?: string;
  json?: boolean;
}

const advice = (
  url: string,
): string => `RabbitMQ is up until Ctrl-C, and its data ends with it. In another terminal:

  export EVENTSIM_BROKER_URL=${url} AMQP_URL=${url}
  ${programName} tool
  ${programName} run scenario.yaml
`;

export async function broker(flags: BrokerFlags, signal: AbortSignal): Promise<void> {
  // A script may read the first line and close the pipe, and the broker must outlast that.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  const progress = progressOn(process.stderr);
  const say = (line: string): void => progress.say(line);
  await serveBroker({ settings: await settingsFrom(flags), signal, say }, (url) => {
    print(`${flags.json ? JSON.stringify({ url }) : url}\n`);
    if (!flags.json) process.stderr.write(advice(url));
  });
}
