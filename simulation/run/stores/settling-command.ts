import { variablePrefixOf } from '../../scenario/dependencies-section.js';
import type { WrittenSource } from '../../scenario/store-sources.js';
import type { SystemSpec } from '../../scenario/system-section.js';

const orPlaceholder = (name: string | undefined, placeholder: string): string =>
  name !== undefined && /^[A-Za-z_][\w.]*$/.test(name) ? name : placeholder;

/** A command that would read from the store itself what the proxy infers from the writes. `column` is that of the key. */
export function settlingCommand(
  { dependency, pattern }: WrittenSource,
  column: string | undefined,
  { dependencies }: SystemSpec,
): string {
  const prefix = variablePrefixOf(dependency);
  const query = `select ${orPlaceholder(column?.includes('.') ? undefined : column, 'YOUR_COLUMN')} from ${orPlaceholder(pattern, 'YOUR_TABLE')}`;
  switch (dependencies[dependency]?.protocol) {
    case 'postgres':
      return `psql "$${prefix}_URL" -Atc '${query}'`;
    case 'mysql':
      return `mysql -h $${prefix}_HOST -P $${prefix}_PORT YOUR_DATABASE -Nse '${query}'`;
    case 'redis':
      return `redis-cli -u "$${prefix}_URL" YOUR COMMAND`;
    default:
      return `curl -sf "$${prefix}_URL/YOUR_PATH"`;
  }
}
