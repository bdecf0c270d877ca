// Gives each run empty tables. A database that this starts is stopped at the end of the run, as all that `setup` starts is.
import { readFileSync } from 'node:fs';
import { provideDatabase, query } from './database.js';

await provideDatabase(process.env.DATABASE_URL);
await query(process.env.DATABASE_URL, readFileSync(new URL('schema.sql', import.meta.url), 'utf8'));
