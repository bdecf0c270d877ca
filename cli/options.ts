import { InvalidArgumentError } from 'commander';
import { InputError } from '../base/errors.js';
import type { SettingOverrides } from '../runtime/settings.js';
import { quoted } from '../base/text.js';

export interface CommonOptions {
  broker?: string;
  config?: string;
}

export interface RunOptions extends CommonOptions {
  seed?: number;
  out?: string;
  json?: boolean;
}

export interface ServingFlags {
  console?: boolean;
  host?: string;
  port?: number;
  metricsPort?: number;
  tool?: string;
  allowExec?: boolean;
}

export interface ConsoleFlags extends CommonOptions, ServingFlags {
  runs?: string[];
  actions?: string[];
  allowDestructive?: boolean;
}

export const consoleSettings = ({ host, port, metricsPort, tool }: ServingFlags): SettingOverrides => ({
  host,
  consolePort: port,
  metricsPort,
  toolUrl: tool,
});

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

/** Splits the value of a flag such as `--set rate=2` at its last equals sign. */
export function assignment(flag: string, text: string): [name: string, value: string] {
  const at = text.lastIndexOf('=');
  if (at < 1) throw new InputError(`${flag}: ${quoted(text)} is not NAME=VALUE.`);
  return [text.slice(0, at).trim(), text.slice(at + 1).trim()];
}

export function decimalIn(flag: string, text: string): number {
  if (!/^\s*(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?\s*$/i.test(text))
    throw new InputError(`${flag}: ${quoted(text)} is not a number from 0, such as 2.5.`);
  return Number(text);
}

/** Collects the values of a flag that may be given several times. */
export const repeated = (text: string, all: string[] = []): string[] => [...all, text];
