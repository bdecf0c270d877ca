import { InputError } from '../base/errors.js';
import { readTextFile } from '../base/files/text-file.js';
import { loadSettings, type SettingOverrides, type Settings } from '../runtime/settings.js';
import type { CommonOptions } from './options.js';

async function readSettingsFile(path: string): Promise<object> {
  // The proxy starts in every run, and needs the YAML library for nothing else.
  const { YamlFile } = await import('../base/files/yaml-file.js');
  const { value } = new YamlFile(readTextFile(path), path);
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value;
  throw new InputError(`${path} must name each setting, as in "port: 9470".`);
}

/** A command's settings. Its flags outrank the environment, which outranks the `--config` file. */
export async function settingsFrom(
  { broker, config = process.env.EVENTSIM_CONFIG }: CommonOptions,
  flags: SettingOverrides = {},
): Promise<Settings> {
  return loadSettings({ brokerUrl: broker, ...flags }, config ? await readSettingsFile(config) : {});
}
