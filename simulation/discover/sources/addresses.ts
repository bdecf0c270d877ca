// Finds the variables that hold the address of the broker or of a store. It goes by their values where it can, since
// every team has its own names.
import { dependencyAddress } from '../../../base/dependency-url.js';
import { InputError } from '../../../base/errors.js';
import { wordsOf } from '../../../base/field-names.js';
import { variablePrefixOf } from '../../scenario/dependencies-section.js';
import type { Variables } from '../../scenario/env-file.js';
import type { Note } from './system-draft.js';

/** The lines of `system` that lead each address through a proxy. None holds the value of a variable. */
export interface Redirection {
  env: Record<string, string>;
  dependencies: Record<string, { url: string; env?: string | string[] }>;
  notes: Note[];
  hasBroker: boolean;
  /** The variables that name a store on another host, which the proxy can't stand in for. */
  remote: string[];
  /** The variables that lead a program to a store by a way around the proxy. */
  unproxied: string[];
}

interface Service {
  scheme: string;
  port: number;
  /** The words by which variables are named after it. */
  words: RegExp;
}

const services: Service[] = [
  { scheme: 'amqp', port: 5672, words: /rabbit|amqp|rmq|(^|_)mq(_|$)|broker/i },
  { scheme: 'postgres', port: 5432, words: /postgres|^pg|_pg_/i },
  { scheme: 'mysql', port: 3306, words: /mysql|maria/i },
  { scheme: 'redis', port: 6379, words: /redis|valkey/i },
  { scheme: 'mongodb', port: 27_017, words: /mongo/i },
];

/** The words of a variable that is about a store, and does not say of which kind. */
const anyStore = /(^|_)(db|database|sql|store)(_|host)/i;

export const brokerUrls = /\b(?:py)?amqps?:\/\/[^\s"',;]*/g;
export const storeUrls =
  /\b(?:jdbc:)?(?:postgres(?:ql)?|mysql2?|mariadb|rediss?|mongodb)(?:\+[\w.-]+)?:\/\/[^\s"']*/g;

const startsWith = (urls: RegExp, value: string): boolean => value.search(urls) === 0;
export const isServiceUrl = (value: string): boolean =>
  startsWith(brokerUrls, value) || startsWith(storeUrls, value);
const isHost = (value: string): boolean => /^(?=.*[a-z.])[a-z\d][\w.-]*$/i.test(value);

/** The run's own address in place of a broker's URL. Its options are kept, except those for TLS and for logging in. */
export function redirectedBroker(url: string): string {
  const options = (url.split('?')[1] ?? '')
    .split('&')
    .filter((each) =>
      /^(heartbeat|frame_?max|channel_?max|connection_|retry_delay|socket_timeout|blocked_)\w*=[\d.]+$/i.test(
        each,
      ),
    );
  return `\${AMQP_URL}${options.length > 0 ? `?${options.join('&')}` : ''}`;
}

/** What a variable holds of a login, by the end of its name, and what the run's broker needs there. */
const loginParts: [name: RegExp, value: string][] = [
  [/V(IRTUAL)?_?HOST$/i, '/'],
  [/(USER(_?NAME)?|LOGIN|PASS(WORD|WD)?|PWD)$/i, 'guest'],
];

class Redirector {
  readonly found: Redirection = {
    env: {},
    dependencies: {},
    notes: [],
    hasBroker: false,
    remote: [],
    unproxied: [],
  };
  readonly #variables: Variables;
  readonly #namesByUrl = new Map<string, string>();

  constructor(variables: Variables) {
    this.#variables = variables;
  }

  /** A variable that holds a whole URL. */
  takeUrl(name: string, value: string): void {
    const { found } = this;
    if (startsWith(brokerUrls, value)) {
      found.hasBroker = true;
      if (name !== 'AMQP_URL') this.#set(name, redirectedBroker(value), 'It held the URL of a broker.');
      return;
    }
    if (!startsWith(storeUrls, value) && !/^https?:\/\//.test(value)) return;
    try {
      dependencyAddress(value);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      found.notes.push({ path: [], text: `${name} does not lead through the proxy. ${error.message}` });
      if (startsWith(storeUrls, value)) found.unproxied.push(name);
      return;
    }
    const known = found.dependencies[this.#namesByUrl.get(value) ?? ''];
    if (known) known.env = [known.env ?? [], name].flat();
    else this.#namesByUrl.set(value, this.#addDependency(name, { url: `\${${name}}`, env: name }));
  }

  /** A variable that holds `HOST:PORT`. */
  takeHostAndPort(name: string, value: string): void {
    const [, host = '', port] = /^(.+):(\d{2,5})$/.exec(value) ?? [];
    const service = isHost(host) ? serviceOf(name, port) : undefined;
    if (!service) return;
    const prefix = this.#prefixFor(service, name, `\${${name}}`);
    this.#set(name, `\${${prefix}_HOST}:\${${prefix}_PORT}`, 'It held a host and a port.');
    if (service.scheme === 'amqp') this.#takeLogin(stemOf(name));
  }

  /** A variable that holds a port, beside one of a like name that holds the host. */
  takePort(name: string, value: string): void {
    if (!/^\d{2,5}$/.test(value) || /manage|mgmt|admin|http|ui_|web|metric/i.test(name)) return;
    const service =
      services.find(({ port }) => String(port) === value) ??
      (/port/i.test(name) ? serviceOf(name) : undefined);
    if (!service) return;
    const stem = stemOf(name);
    const [host] =
      Object.entries(this.#variables).find(
        ([other, text]) =>
          other !== name &&
          stemOf(other) === stem &&
          isHost(text) &&
          ((/host|server|addr|node|ip$/i.test(other.slice(stem.length)) &&
            !/v(irtual)?_?host/i.test(other)) ||
            /^(localhost|[\d.]{7,})$/.test(text)),
      ) ?? [];
    const prefix = this.#prefixFor(service, name, `${host ? `\${${host}}` : 'localhost'}:\${${name}}`);
    if (host !== undefined) this.#set(host, `\${${prefix}_HOST}`, `It goes with ${name}.`);
    this.#set(name, `\${${prefix}_PORT}`, `It held a port of ${service.scheme}.`);
    if (service.scheme === 'amqp') this.#takeLogin(stem);
  }

  /** A host with no port beside it. The program then uses the usual port. */
  takeLoneHost(name: string, value: string): void {
    if (
      name in this.found.env ||
      !/[^V]HOST(NAME)?$/i.test(name.replace(/VIRTUAL_?/i, 'V')) ||
      !isHost(value)
    )
      return;
    const service = serviceOf(name);
    if (!service && !anyStore.test(name)) return;
    if (Object.values(this.found.dependencies).some(({ url }) => url.includes(`{${name}}`))) return;
    if (service?.scheme !== 'amqp') {
      this.found.unproxied.push(name);
      if (!/^(localhost|127\.[\d.]+)$/.test(value)) this.found.remote.push(name);
      const text = `${name} has no usual port of a store beside it, so that store does not lead through the proxy. Have the program read its port from ${stemOf(name)}PORT, or its whole URL from a variable.`;
      return void this.found.notes.push({ path: [], text });
    }
    if (this.found.hasBroker) return;
    this.found.env[name] = '127.0.0.1';
    this.found.notes.push({
      path: ['env', name],
      text: 'It held the host of a broker, and no variable has its port.',
    });
    this.#takeLogin(stemOf(name));
  }

  #takeLogin(stem: string): void {
    for (const name of Object.keys(this.#variables).filter((each) => stem !== '' && each.startsWith(stem))) {
      const [, value] = loginParts.find(([end]) => end.test(name)) ?? [];
      if (value !== undefined) this.#set(name, value, "The run's own broker takes this.");
    }
  }

  #prefixFor({ scheme }: Service, variable: string, address: string): string {
    if (scheme !== 'amqp')
      return variablePrefixOf(
        this.#addDependency(variable.includes('_') || !/port$/i.test(variable) ? variable : scheme, {
          url: `${scheme}://${address}`,
        }),
      );
    this.found.hasBroker = true;
    return 'AMQP';
  }

  /** A run sets `NAME_URL`, `NAME_HOST` and `NAME_PORT` for a dependency, so the name must not replace other variables. */
  #addDependency(variable: string, spec: Redirection['dependencies'][string]): string {
    const words = wordsOf(variable).filter(
      (word) => !/^(url|uri|dsn|port|addr|address|endpoint|base|string)$/.test(word),
    );
    const base = words.join('-').slice(0, 30) || 'service';
    const { dependencies } = this.found;
    const isTaken = (name: string): boolean =>
      name in dependencies ||
      /^(amqp|eventsim)$/.test(name) ||
      ['URL', 'HOST', 'PORT'].some((end) => {
        const set = `${variablePrefixOf(name)}_${end}`;
        return set in this.#variables && !spec.url.includes(`{${set}}`);
      });
    let name = base;
    for (let number = 2; isTaken(name); number++) name = `${base}-${number}`;
    dependencies[name] = spec;
    return name;
  }

  #set(name: string, value: string, text: string): void {
    if (value === `\${${name}}`) return;
    this.found.env[name] = value;
    this.found.notes.push({ path: ['env', name], text });
  }
}

/** A name without its last word: `DB_` for `DB_PORT`, and `PG` for `PGPORT`. */
const stemOf = (name: string): string =>
  name.includes('_') ? name.replace(/[^_]*$/, '') : name.replace(/(HOST(NAME)?|PORT)$/i, '');

const serviceOf = (name: string, port?: string): Service | undefined =>
  services.find((each) => String(each.port) === port) ??
  (/kafka|mqtt/i.test(name) ? undefined : services.toReversed().find(({ words }) => words.test(name)));

export function redirectionOf(variables: Variables): Redirection {
  const redirector = new Redirector(variables);
  const entries = Object.entries(variables).filter(
    ([name]) => /^[A-Za-z_]\w*$/.test(name) && !/^EVENTSIM_|_PROXY$/i.test(name),
  );
  for (const [name, value] of entries) {
    redirector.takeUrl(name, value);
    redirector.takeHostAndPort(name, value);
    redirector.takePort(name, value);
  }
  for (const [name, value] of entries) redirector.takeLoneHost(name, value);
  return redirector.found;
}
