import type { Link, Operation } from '../dependency/protocol.js';
import { Execution, type Value } from '../sql/execution.js';
import { mayWrite, type Statement } from '../sql/statement.js';
import type { CopyRows } from './copy-rows.js';
import { postgresDialect } from './dialect.js';

/** One run of one statement, from its request to its answer. A portal that is fetched from in steps is one run. */
export class Run {
  readonly statement: Statement;
  readonly mayWrite: boolean;
  /** It is `started` once the server has answered without an error, and `failed` if it failed or was skipped. */
  state: 'sent' | 'started' | 'failed' = 'sent';
  /** The name of the error that a fault has put in its place. */
  injectedError: string | undefined;
  /** For a COPY FROM STDIN, how far the client is with its data, and what reads that data. */
  copy: { state: 'sending' | 'done' | 'abandoned'; rows: CopyRows; hasBegun: boolean } | undefined;
  /** How many rows its answers have counted so far. */
  countedRows = 0;
  readonly #link: Link;
  readonly #parameters: () => readonly Value[];
  #execution: Execution | undefined;

  constructor(link: Link, statement: Statement, parameters: () => readonly Value[] = () => []) {
    this.#link = link;
    this.statement = statement;
    this.#parameters = parameters;
    this.mayWrite = mayWrite(statement);
    if (this.mayWrite) this.execution();
  }

  /** The operations that it has. A read has none until it is of interest, because it fails or a fault may be aimed at it. */
  get operations(): readonly Operation[] {
    return this.#execution?.operations ?? [];
  }

  get writes(): readonly Operation[] {
    return this.mayWrite ? this.operations : [];
  }

  execution(): Execution {
    return (this.#execution ??= new Execution(
      this.#link,
      this.statement,
      this.#parameters(),
      postgresDialect,
    ));
  }
}
