import { homedir } from 'node:os';
import { join } from 'node:path';
import convict from 'convict';
import { urlsIn } from '../base/broker-urls.js';
import { InputError, messageOf } from '../base/errors.js';
import { maxPartitions } from '../schemas/partition.js';
import { rememberPassword } from '../base/secrets.js';
import { parseDuration } from '../base/units.js';

/** The settings of an EventSim process. `settingsSchema` gives each one's environment variable and default. */
export interface Settings {
  /** The broker through which EventSim's own messages travel. For a cluster, it lists the URL of each node. */
  brokerUrl: string;
  /** The application's broker, if it is not the one at `brokerUrl`. The proxy forwards connections to it. */
  upstreamUrl: string;
  cacheDir: string;
  dataDir: string;
  logLevel: string;
  system: string;
  systemVersion: string;
  component: string;
  instance: string;
  /** A CEL expression that reads the lifecycle key from a message. */
  lifecycleKey: string;
  /** The id of the run that started this process. It is empty outside a run. */
  run: string;
  /** The path of the `TestbedFolder` of the run that started this process. It is empty outside a run. */
  testbed: string;
  /** Whether an adapter obeys fault commands. */
  faults: 'on' | 'off';
  /** Whether faults may purge, delete or unbind queues on a broker that EventSim did not start. */
  allowDestructive: boolean;
  heartbeatInterval: string;
  /** How many heartbeats an instance may miss before it counts as dead. */
  heartbeatTolerance: number;
  /** How many bytes of unconfirmed messages a process keeps while the broker is not taking them. */
  maxPendingBytes: number;
  maxMessageBytes: number;
  maxOpenLifecycles: number;
  retention: string;
  /** How many lost lifecycles the Tool keeps by name, and for how long. It keeps as many unknown and late ones. */
  maxKeptLifecycles: number;
  keptFor: string;
  stateBytes: number;
  /** How many Tools share the lifecycles between them. `partition` says which of them this is, counted from 1. */
  partitions: number;
  partition: number;
  /** Outside a run, only one key in this many is followed. */
  sampleOneIn: number;
  host: string;
  port: number;
  consolePort: number;
  metricsPort: number | null;
  toolUrl: string;
  token: string;
  /** Further host names under which the HTTP server may be reached, separated by commas. */
  allowedHosts: string;
}

function brokerAddress(value: unknown): void {
  if (value === '') return;
  const urls = urlsIn(String(value)).map((url) => URL.parse(url));
  if (!urls.every((url) => /^amqps?:$/.test(url?.protocol ?? '') && !url?.host.includes(',')))
    throw new Error(
      'must look like amqp://HOST:5672/VHOST, with special characters in the password %-encoded. For a cluster, give such a URL for each node, separated by commas',
    );
  const logins = urls.map((url) => [url?.username, url?.password, url?.pathname.slice(1)].join(' '));
  if (new Set(logins).size > 1) throw new Error('must name the same user, password and vhost for each node');
}

function duration(value: unknown): void {
  if (!parseDuration(String(value))) throw new Error('must be a duration, such as 500ms or 2s');
}

function httpAddress(value: unknown): void {
  if (value !== '' && !/^https?:$/.test(URL.parse(String(value))?.protocol ?? ''))
    throw new Error('must look like http://HOST:9470');
}

function token(value: unknown): void {
  if (!/^([\w.~+/=-]{16,})?$/.test(String(value)))
    throw new Error('must be 16 or more letters and digits, as from `openssl rand -hex 16`');
}

function positive(value: unknown): void {
  if (!(Number(value) >= 1)) throw new Error('must be a number, 1 or more');
}

const cacheHome = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');

const dataHome = process.env.XDG_DATA_HOME || join(homedir(), '.local/share');

convict.addFormat({ name: 'positive', validate: positive, coerce: Number });

for (const [name, most] of Object.entries({ partition: maxPartitions, sample: 1_000_000 }))
  convict.addFormat({
    name,
    validate(value: number) {
      if (!Number.isInteger(value) || value < 1 || value > most)
        throw new Error(`must be a whole number from 1 to ${most}`);
    },
    coerce: Number,
  });
// convict's own Boolean format reads every word except `false` as true, so `no` would allow destructive faults.
convict.addFormat({
  name: 'consent',
  validate(value: unknown) {
    if (typeof value !== 'boolean') throw new Error('must be true or false');
  },
  coerce: (value: string) => value === 'true' || (value !== 'false' && value),
});

export const settingsSchema: convict.Schema<Settings> = {
  brokerUrl: { env: 'EVENTSIM_BROKER_URL', default: '', format: brokerAddress, sensitive: true },
  upstreamUrl: { env: 'EVENTSIM_UPSTREAM_URL', default: '', format: brokerAddress, sensitive: true },
  cacheDir: { env: 'EVENTSIM_CACHE_DIR', default: join(cacheHome, 'eventsim'), format: String },
  dataDir: { env: 'EVENTSIM_DATA_DIR', default: join(dataHome, 'eventsim'), format: String },
  logLevel: {
    env: 'EVENTSIM_LOG_LEVEL',
    default: 'info',
    format: ['debug', 'info', 'warn', 'error', 'silent'],
  },
  system: { env: 'EVENTSIM_SYSTEM', default: 'default', format: String },
  systemVersion: { env: 'EVENTSIM_SYSTEM_VERSION', default: '1', format: String },
  component: { env: 'EVENTSIM_COMPONENT', default: '', format: String },
  instance: { env: 'EVENTSIM_INSTANCE', default: '', format: String },
  lifecycleKey: { env: 'EVENTSIM_LIFECYCLE_KEY', default: '', format: String },
  run: { env: 'EVENTSIM_RUN', default: '', format: String },
  testbed: { env: 'EVENTSIM_TESTBED', default: '', format: String },
  faults: { env: 'EVENTSIM_FAULTS', default: 'off', format: ['on', 'off'] },
  allowDestructive: { env: 'EVENTSIM_ALLOW_DESTRUCTIVE', default: false, format: 'consent' },
  heartbeatInterval: { env: 'EVENTSIM_HEARTBEAT_INTERVAL', default: '1s', format: duration },
  heartbeatTolerance: { env: 'EVENTSIM_HEARTBEAT_TOLERANCE', default: 3, format: 'positive' },
  maxPendingBytes: { env: 'EVENTSIM_MAX_PENDING_BYTES', default: 16 * 2 ** 20, format: 'positive' },
  maxMessageBytes: { env: 'EVENTSIM_MAX_MESSAGE_BYTES', default: 4 * 2 ** 20, format: 'positive' },
  maxOpenLifecycles: { env: 'EVENTSIM_MAX_OPEN_LIFECYCLES', default: 200_000, format: 'positive' },
  retention: { env: 'EVENTSIM_RETENTION', default: '30s', format: duration },
  maxKeptLifecycles: { env: 'EVENTSIM_MAX_KEPT_LIFECYCLES', default: 100_000, format: 'positive' },
  keptFor: { env: 'EVENTSIM_KEPT_FOR', default: '168h', format: duration },
  stateBytes: { env: 'EVENTSIM_STATE_BYTES', default: 4 * 2 ** 30, format: 'positive' },
  partitions: { env: 'EVENTSIM_PARTITIONS', default: 1, format: 'partition' },
  partition: { env: 'EVENTSIM_PARTITION', default: 1, format: 'partition' },
  sampleOneIn: { env: 'EVENTSIM_SAMPLE_ONE_IN', default: 1, format: 'sample' },
  host: { env: 'EVENTSIM_HOST', default: '127.0.0.1', format: String },
  port: { env: 'EVENTSIM_PORT', default: 9470, format: 'port' },
  consolePort: { env: 'EVENTSIM_CONSOLE_PORT', default: 9480, format: 'port' },
  metricsPort: { env: 'EVENTSIM_METRICS_PORT', default: null, nullable: true, format: 'port' },
  toolUrl: { env: 'EVENTSIM_TOOL_URL', default: '', format: httpAddress },
  token: { env: 'EVENTSIM_TOKEN', default: '', format: token, sensitive: true },
  allowedHosts: { env: 'EVENTSIM_ALLOWED_HOSTS', default: '', format: String },
};

export type SettingOverrides = { [Name in keyof Settings]?: Settings[Name] | string | undefined };

/** Loads and checks the settings. A flag overrides an environment variable, which overrides the settings file. */
export function loadSettings(flags: SettingOverrides = {}, file: object = {}, env = process.env): Settings {
  // convict must not read the command line, which belongs to the user's application or to commander.
  const config = convict(settingsSchema, { args: [], env });
  try {
    config.load(file);
    for (const [name, value] of Object.entries(flags)) if (value !== undefined) config.set(name, value);
    for (const name of ['brokerUrl', 'upstreamUrl'] as const)
      urlsIn(String(config.get(name))).forEach(rememberPassword);
    config.validate({ allowed: 'strict' });
  } catch (error) {
    throw new InputError(`Bad setting: ${messageOf(error)}`);
  }
  const settings = config.getProperties();
  // A run follows every key with a single Tool, whatever its processes inherit from the user's environment.
  if (settings.run !== '') return { ...settings, partition: 1, partitions: 1, sampleOneIn: 1 };
  if (settings.partition > settings.partitions)
    throw new InputError(
      `Bad setting: there is no partition ${settings.partition} among ${settings.partitions}. Set partitions too.`,
    );
  return settings;
}

/** The milliseconds of a duration setting, which `loadSettings` has already checked. */
export const settingMs = (text: string): number => parseDuration(text) ?? 0;
