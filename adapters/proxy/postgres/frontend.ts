import type { Operation } from '../dependency/protocol.js';
import { mayWrite } from '../sql/statement.js';
import { failingCopy, failingExecute, failingQuery } from './injected-errors.js';
import type { MessageHandler, Treatment } from './message-stream.js';
import { Body, flush } from './messages.js';
import type { Parts } from './parts.js';
import { isRun, type Request } from './request.js';
import type { Run } from './run.js';

/** The lengths above which PostgreSQL itself closes the connection. */
const maxLengths = { large: 0x3fff_fffe, login: 65_535, small: 10_000 };

/** A message on its way past the faults. It is kept while one holds it, so that nothing is asked twice. */
interface Passage {
  requests: Request[];
  /** How many of the requests have been asked about. */
  asked: number;
  /** The commits that it brings about, and that have not been asked about. */
  commits: (readonly Operation[])[];
  failing?: Run;
}

/** Deals with what the client sends: it notes each request, and lets the faults have their say before it is forwarded. */
export class Frontend implements MessageHandler {
  readonly #parts: Parts;
  /** The runs of COPY FROM STDIN whose data is still to come. */
  #copies: Run[] = [];
  #passage: Passage | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  treatmentOf(type: string, length: number): Treatment {
    const maxLength = maxLengths['QPBFd'.includes(type) ? 'large' : type === 'p' ? 'login' : 'small'];
    if (length > maxLength)
      throw new Error(`a message is longer than the ${maxLength} bytes that PostgreSQL takes`);
    if (!this.#parts.pipeline.isFollowed) return 'pass';
    if (this.#parts.isReplication) return type === 'Q' ? 'read' : 'pass';
    return 'QPBEDCSFcf'.includes(type) ? 'read' : type === 'd' ? 'tap' : 'pass';
  }

  pass(bytes: Buffer): void {
    this.#parts.link.toServer(bytes);
  }

  tap(body: Buffer): void {
    const run = this.#copies[0];
    if (run?.state === 'sent') run.copy?.rows.push(body);
  }

  read(type: string, message: Buffer, isWhole: boolean): 'hold' | 'forwarded' | 'replaced' {
    const { link, session, pipeline, isReplication } = this.#parts;
    if (isReplication) {
      if (
        session.statementsIn(message, isWhole).some((statement) => mayWrite(statement) || statement.executes)
      )
        link.unreadable('the client sent a statement that may write over a replication connection');
      return this.#forward(message);
    }
    if (type === 'c' || type === 'f') return this.#endCopy(message, type === 'c');
    const passage = (this.#passage ??= {
      requests: this.#requestsIn(type, message, isWhole),
      asked: 0,
      commits: [],
    });
    if (!link.mayIntervene) pipeline.forgetForecast();
    else if (!this.#askAbout(passage)) return this.#hold();
    this.#passage = undefined;
    for (const request of passage.requests) pipeline.push(request);
    if (!passage.failing) return this.#forward(message);
    link.toServer(type === 'E' ? failingExecute : failingQuery(this.#textBefore(passage.failing, message)));
    return 'replaced';
  }

  /** The server keeps its answers back until a Sync or a Flush, and one of them may be that of a COMMIT. */
  #hold(): 'hold' {
    if (this.#parts.pipeline.next) this.#parts.link.toServer(flush);
    return 'hold';
  }

  #forward(message: Buffer): 'forwarded' {
    this.#parts.link.toServer(message);
    return 'forwarded';
  }

  #requestsIn(type: string, message: Buffer, isWhole: boolean): Request[] {
    const during = this.#copies[0]?.state === 'sent' ? this.#copies[0] : undefined;
    if (type === 'S' && during?.copy?.hasBegun) {
      this.#parts.spareSyncs++;
      return [];
    }
    if (type === 'S') return [{ type: 'sync', during, bytes: 0 }];
    // Any other request in place of its data makes a COPY fail.
    for (const { copy } of this.#copies.splice(0)) {
      if (copy) copy.state = 'abandoned';
      this.#parts.pipeline.forgetForecast();
    }
    const requests = this.#parts.session.requestsIn(type, message, isWhole);
    for (const request of requests)
      if (isRun(request) && request.run.copy && !request.isResumed) this.#copies.push(request.run);
    return requests;
  }

  /** Returns false if a fault holds the message. */
  #askAbout(passage: Passage): boolean {
    const { pipeline } = this.#parts;
    const forecast = pipeline.forecast();
    // A hold has thrown away the forecast that these were applied to.
    for (const request of passage.requests.slice(0, passage.asked)) forecast.apply(request);
    for (let request; (request = passage.requests[passage.asked]); passage.asked++) {
      // A COPY is asked about at the end of its data, when it is known which events it carries.
      const run = isRun(request) && !request.isResumed && !request.run.copy ? request.run : undefined;
      if (run && !passage.failing && !forecast.isDoomed && !this.#askAboutRun(run, passage)) return false;
      const writes = forecast.apply(request);
      if (writes.length > 0) passage.commits.push(writes);
    }
    return this.#askAboutCommits(passage);
  }

  /** A statement with no operation, such as BEGIN or SET, is no step: the server never answers those with a deadlock. */
  #askAboutRun(run: Run, passage: Passage): boolean {
    const { operations } = run.execution();
    const intervention = operations.length > 0 ? this.#parts.link.before('request', operations) : undefined;
    if (intervention === 'hold') this.#parts.pipeline.forgetForecast();
    else if (intervention) [run.injectedError, passage.failing] = [intervention.error, run];
    return intervention !== 'hold';
  }

  #askAboutCommits({ commits }: Passage): boolean {
    for (let writes; (writes = commits[0]); commits.shift()) {
      if (this.#parts.link.before('commit', writes) !== 'hold') continue;
      this.#parts.pipeline.forgetForecast();
      return false;
    }
    return true;
  }

  #endCopy(message: Buffer, isDone: boolean): 'hold' | 'forwarded' | 'replaced' {
    const { link, pipeline } = this.#parts;
    const run = this.#copies[0];
    if (!run?.copy) return this.#forward(message);
    const passage = (this.#passage ??= { requests: [], asked: 0, commits: [] });
    const mayAsk = isDone && run.state === 'sent' && link.mayIntervene;
    run.copy.rows.end();
    if (mayAsk && passage.asked === 0 && !this.#askAboutRun(run, passage)) return 'hold';
    run.copy.state = isDone ? 'done' : 'abandoned';
    if (mayAsk && passage.asked++ === 0) passage.commits = pipeline.commitsAfter(run);
    pipeline.forgetForecast();
    if (mayAsk && !this.#askAboutCommits(passage)) {
      run.copy.state = 'sending';
      return 'hold';
    }
    this.#passage = undefined;
    this.#copies.shift();
    link.toServer(passage.failing ? failingCopy : message);
    return passage.failing ? 'replaced' : 'forwarded';
  }

  #textBefore({ statement }: Run, query: Buffer): Buffer {
    const { name } = this.#parts.settings.encoding;
    return Buffer.from(new Body(query).string(name).slice(0, statement.offset), name);
  }
}
