import { homedir } from 'node:os';
import { join } from 'node:path';
import convict from 'convict';
import { InputError, messageOf } from '../base/errors.js';
import { maxPartitions } from '../schemas/partition.js';
import { rememberPassword } from '../base/secrets.js';
import { parseDuration } from '../base/units.js';

export interface Settings {
  brokerUrl: string;
  upstreamUrl: string;
  cacheDir: string;
  dataDir: string;
  logLevel: string;
  system: string;
  systemVersion: string;
  component: string;
  instance: string;
  lifecycleKey: string;
  run: string;
  testbed: string;
  faults: 'on' | 'off';
  allowDestructive: boolean;
  heartbeatInterval: string;
  heartbeatTolerance: number;
  maxPendingBytes: number;
  maxMessageBytes: number;
  maxOpenLifecycles: number;
  retention: string;
  stateBytes: number;
  partitions: number;
  partition: number;
  host: string;
  port: number;
  consolePort: number;
  metricsPort: number | null;
  toolUrl: string;
  token: string;
  allowedHosts: string;
}

function brokerAddress(value: unknown): void {
  if (value === '' || /^amqps?:$/.test(URL.parse(String(value))?.protocol ?? '')) return;
  throw new Error('must look like amqp://HOST:5672/VHOST, with special characters in the password %-encoded');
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

convict.addFormat({
  name: 'partition',
  validate(value: number) {
    if (!Number.isInteger(value) || value < 1 || value > maxPartitions)
      throw new Error(`must be a whole number from 1 to ${maxPartitions}`);
  },
  coerce: Number,
});
// convict's own Boolean takes every word but `false` for true.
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
  stateBytes: { env: 'EVENTSIM_STATE_BYTES', default: 4 * 2 ** 30, format: 'positive' },
  partitions: { env: 'EVENTSIM_PARTITIONS', default: 1, format: 'partition' },
  partition: { env: 'EVENTSIM_PARTITION', default: 1, format: 'partition' },
  host: { env: 'EVENTSIM_HOST', default: '127.0.0.1', format: String },
  port: { env: 'EVENTSIM_PORT', default: 9470, format: 'port' },
  consolePort: { env: 'EVENTSIM_CONSOLE_PORT', default: 9480, format: 'port' },
  metricsPort: { env: 'EVENTSIM_METRICS_PORT', default: null, nullable: true, format: 'port' },
  toolUrl: { env: 'EVENTSIM_TOOL_URL', default: '', format: httpAddress },
  token: { env: 'EVENTSIM_TOKEN', default: '', format: token, sensitive: true },
  allowedHosts: { env: 'EVENTSIM_ALLOWED_HOSTS', default: '', format: String },
};

export type SettingOverrides = { [Name in keyof Settings]?: Settings[Name] | string | undefined };

/** A flag outranks a variable, which outranks the file's contents. */
export function loadSettings(flags: SettingOverrides = {}, file: object = {}, env = process.env): Settings {
  // The arguments belong to the application or to commander, never to convict.
  const config = convict(settingsSchema, { args: [], env });
  try {
    config.load(file);
    for (const [name, value] of Object.entries(flags)) if (value !== undefined) config.set(name, value);
    for (const name of ['brokerUrl', 'upstreamUrl'] as const) rememberPassword(String(config.get(name)));
    config.validate({ allowed: 'strict' });
  } catch (error) {
    throw new InputError(`Bad setting: ${messageOf(error)}`);
  }
  const settings = config.getProperties();
  // A run has one Tool, whatever its environment says.
  if (settings.run !== '') return { ...settings, partition: 1, partitions: 1 };
  if (settings.partition > settings.partitions)
    throw new InputError(
      `Bad setting: there is no partition ${settings.partition} among ${settings.partitions}. Set partitions too.`,
    );
  return settings;
}

/** For a setting that has passed validation. */
export const settingMs = (text: string): number => parseDuration(text) ?? 0;
