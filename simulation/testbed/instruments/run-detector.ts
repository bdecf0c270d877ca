import { createReadStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { InputError, messageOf } from '../../../base/errors.js';
import type { Scenario } from '../../scenario/scenario.js';
import { SituationLog, type SituationNews } from '../monitor/situation-log.js';
import { describeExit } from '../processes/supervisor.js';
import { type Service, type ServiceContext, startService } from './service.js';

/** The last line of the detector's log. */
interface Summary {
  events: number;
  shortfalls: string[];
}

const stopGraceMs = 14_000;

/** The process that runs a scenario's situation rules. Its situations are read from its standard output. */
export class RunDetector {
  readonly #rulesPath: string;
  readonly #ruleNames: readonly string[];
  /** A rule reads an exchange of the application, so the detector must be on the application's broker. */
  readonly #readsApplication: boolean;
  readonly #context: ServiceContext;
  readonly #output: string;
  #started: Service | undefined;

  constructor(
    rulesPath: string,
    { situationNames, situationExchanges }: Pick<Scenario, 'situationNames' | 'situationExchanges'>,
    context: ServiceContext,
  ) {
    this.#readsApplication = situationExchanges.length > 0;
    this.#rulesPath = rulesPath;
    this.#ruleNames = situationNames;
    this.#context = context;
    this.#output = join(context.folder.path, 'situations.jsonl');
  }

  async start(): Promise<void> {
    const { launchers, folder, brokerUrl } = this.#context;
    this.#started = await startService(
      'detector',
      [...launchers.detector, this.#rulesPath],
      { EVENTSIM_TESTBED: folder.path, ...(this.#readsApplication && { EVENTSIM_BROKER_URL: brokerUrl }) },
      this.#context,
      { graceMs: stopGraceMs, output: this.#output },
    );
  }

  /** Stops it. Gives the situations that it found, and a sentence for each reason why it may have missed one. */
  async finish(): Promise<{ situations: SituationLog; problems: string[] }> {
    if (!this.#started) throw new Error('The detector was never started.');
    const { service, log } = this.#started;
    const hadExited = service.exit !== undefined;
    await service.stop();
    const { situations, summary } = await this.#read(log).catch((error: unknown) => {
      throw new InputError(`Cannot read what the detector printed: ${messageOf(error)}`);
    });
    if (!summary || hadExited) {
      const how = service.exit ? describeExit(service.exit) : 'did not stop';
      return { situations, problems: [`The detector ${how} before it was done. See eventsim-detector.log.`] };
    }
    const problems = [
      ...(summary.events === 0 ? ['The detector got no event.'] : []),
      ...summary.shortfalls.map((each) => `The detector may have missed something. ${each}`),
    ];
    return { situations, problems };
  }

  async #read(log: string): Promise<{ situations: SituationLog; summary: Summary | undefined }> {
    const situations = new SituationLog(this.#ruleNames);
    for await (const line of createInterface(createReadStream(this.#output)))
      situations.take(JSON.parse(line) as SituationNews);
    const last = readFileSync(log, 'utf8')
      .split('\n')
      .findLast((line) => line.includes('"shortfalls":'));
    return { situations, summary: last === undefined ? undefined : (JSON.parse(last) as Summary) };
  }
}
