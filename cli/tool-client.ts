import { InputError, messageOf } from '../base/errors.js';
import { plain, quoted } from '../base/text.js';
import type { Settings } from '../runtime/settings.js';

export interface SystemFlags {
  /** A name, or `NAME/VERSION`. */
  system?: string;
  run?: string;
}

interface KnownSystem {
  name: string;
  version: string;
  run: string;
}

interface Page<Item> {
  items: Item[];
  next: string | null;
}

type Query = Record<string, string | undefined>;

const timeoutMs = 30_000;

const labelOf = ({ name, version }: KnownSystem): string => `${name}/${version}`;

/** Asks a Tool's HTTP API. Each refusal and failure becomes an InputError, in the Tool's own words. */
export class ToolClient {
  readonly #settings: Pick<Settings, 'toolUrl' | 'token'>;

  constructor(settings: Pick<Settings, 'toolUrl' | 'token'>) {
    if (settings.toolUrl === '')
      throw new InputError(
        "Give the Tool's address with --tool or EVENTSIM_TOOL_URL, such as http://127.0.0.1:9470.",
      );
    this.#settings = settings;
  }

  async get<Answer>(path: string, query: Query = {}): Promise<Answer> {
    const { toolUrl, token } = this.#settings;
    const url = new URL(toolUrl.replace(/\/*$/, '') + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, value);
    const headers: Record<string, string> = token === '' ? {} : { authorization: `Bearer ${token}` };
    let body: { error?: { message: string; details: string[] } };
    try {
      body = (await (
        await fetch(url, { headers, signal: AbortSignal.timeout(timeoutMs) })
      ).json()) as typeof body;
    } catch (error) {
      throw new InputError(
        `No Tool answers at ${url.origin}: ${messageOf((error as Error).cause ?? error)}.`,
      );
    }
    if (body.error) throw new InputError([body.error.message, ...body.error.details].map(plain).join('\n'));
    return body as Answer;
  }

  async *pages<Own extends Page<unknown>>(path: string, query: Query = {}): AsyncGenerator<Own> {
    for (let after: string | undefined, isDone = false; !isDone; isDone = after === undefined) {
      const page: Own = await this.get<Own>(path, { ...query, limit: '1000', after });
      after = page.next ?? undefined;
      yield page;
    }
  }

  /** The path of the lifecycles of the system that the flags name, or of the only one that the Tool knows. */
  async lifecyclesPath({ system, run = '' }: SystemFlags): Promise<string> {
    const known: KnownSystem[] = [];
    for await (const { items } of this.pages<Page<KnownSystem>>('/systems'))
      known.push(...items.filter((each) => each.run === run));
    const fitting = known.filter(
      (each) => system === undefined || [each.name, labelOf(each)].includes(system),
    );
    const [only] = fitting;
    if (only && fitting.length === 1)
      return `/systems/${encodeURIComponent(only.name)}/${encodeURIComponent(only.version)}/lifecycles`;
    if (known.length === 0) throw new InputError('The Tool has heard of no system yet.');
    const names = (only ? fitting : known).map((each) => quoted(labelOf(each))).join(', ');
    throw new InputError(`Say with --system which one you mean. The Tool knows ${names}.`);
  }
}
