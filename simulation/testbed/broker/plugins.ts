import { distance } from 'fastest-levenshtein';
import { InputError } from '../../../base/errors.js';
import { nearest } from '../../../base/text.js';
import { usualPlugins } from '../../scenario/broker-section.js';

/** The text of a node's `enabled_plugins` file. */
export const enabledPlugins = (more: readonly string[]): string =>
  `[${[...new Set([...usualPlugins, ...more])].join(',')}].`;

/** RabbitMQ would start without a plug-in that it lacks, and the application would then fail for no clear reason. */
export function checkPlugins(
  wanted: readonly string[],
  available: string[] | undefined,
  where: string,
): void {
  const missing = wanted.find((plugin) => available?.includes(plugin) === false);
  if (missing === undefined) return;
  const similar = available?.filter((plugin) => distance(plugin, missing) <= 3) ?? [];
  throw new InputError(
    `The RabbitMQ of ${where} has no plug-in ${missing}.${nearest(missing, similar)} Name a broker that has it with --broker. If the run can do without it, list only the others in system.broker.plugins.`,
  );
}
