import { type Dialect, wordSet } from '../sql/dialect.js';
import { builtIn } from './built-ins.js';
import { elementsOf, plainText, unescape } from './text-values.js';

export const postgresDialect: Dialect = {
  nameQuotes: '"',
  stringQuotes: "'",
  foldsNames: true,
  hasBackslashEscapes: false,
  unescape,
  hasPostgresStrings: true,
  comments: 'postgres',
  placeholder: '$',
  // The last line holds the commands of a replication connection.
  inertVerbs: wordSet(`
    alter analyse analyze checkpoint close cluster comment fetch grant import listen load lock move notify reassign
    reindex reset revoke security set show unlisten vacuum
    alter_replication_slot base_backup create_replication_slot drop_replication_slot identify_system read_replication_slot
    start_replication timeline_history upload_manifest`),
  builtIn,
  elementsOf,
  plainText,
};
