import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Decoded, decodeMessage, encode, type RecordName, wireType } from '../schemas/codec.js';
import type { Records } from '../schemas/generated.js';
import { codeOf } from '../base/errors.js';

/** What an adapter should know of a run before its traffic begins. */
export interface Preview {
  /**
   * The first few lifecycle keys of the workload. An adapter looks for them in messages to find the field that
   * holds the key.
   */
  keys: string[];
  /**
   * The `where` expression of each fault. The first one takes a fifth of a second to compile, so adapters do that
   * before the traffic begins.
   */
  conditions: string[];
  /** The run compares its outputs with those of another, and so needs an `OutputLog` from each adapter. */
  comparesOutputs?: boolean;
  /** Only one event is under way at a time, so all that a component does belongs to the last one that it got. */
  isOneAtATime?: boolean;
  /** `discover` is watching, and needs a `TrafficLog` from the proxy. */
  logsTraffic?: boolean;
  /** For each key that is new in this run, the name that its event has in every run. The seed picks events by that name. */
  lastingNames?: [key: string, name: string][];
}

const fileName = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 32);

const textIn = (path: string): string | undefined =>
  existsSync(path) ? readFileSync(path, 'utf8') : undefined;

/**
 * A temporary folder that a run shares with the adapters that it starts. They use it for what the broker can't
 * carry in time: journals that outlive a killed process, the commands in force, and claims by which replicas agree
 * on a fault's hits.
 */
export class TestbedFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  #folder(...names: string[]): string {
    const path = join(this.path, ...names);
    mkdirSync(path, { recursive: true });
    return path;
  }

  /** The folder in which the processes of this instance write their journals. */
  journals(instance: string): string {
    return this.#folder('journals', fileName(instance));
  }

  get outputs(): string {
    return this.#folder('outputs');
  }

  get trafficLog(): string {
    return join(this.path, 'traffic');
  }

  /** Creates the password with which clients beyond loopback log in to the run's proxy as `guest`. */
  makeGuestPassword(): string {
    const password = randomBytes(16).toString('hex');
    writeFileSync(join(this.path, 'guest-password'), password, { mode: 0o600 });
    return password;
  }

  get guestPassword(): string | undefined {
    return textIn(join(this.path, 'guest-password'));
  }

  /** Records why a probe can't observe its application, so that the run can tell the user. */
  noteObstacle(instance: string, reason: string): void {
    writeFileSync(join(this.#folder('obstacles'), fileName(instance)), reason);
  }

  obstacleOf(instance: string): string | undefined {
    return textIn(join(this.#folder('obstacles'), fileName(instance)));
  }

  /**
   * Stores a command that is in force. A restarted worker gets its backlog of messages before its control queue
   * exists, so it reads the commands from here. The file is renamed into place, so that no reader sees half of it.
   */
  post<Name extends RecordName>(id: string, name: Name, command: Records[Name]): void {
    const draft = join(this.path, 'draft');
    writeFileSync(draft, encode(name, command));
    renameSync(draft, join(this.#folder('commands'), `${fileName(id)}-${wireType(name)}`));
  }

  withdraw(id: string, name: RecordName): void {
    rmSync(join(this.#folder('commands'), `${fileName(id)}-${wireType(name)}`), { force: true });
  }

  commands(): Decoded[] {
    const folder = this.#folder('commands');
    return readdirSync(folder).flatMap((name) => {
      try {
        return [decodeMessage(name.split('-')[1], readFileSync(join(folder, name)))];
      } catch (error) {
        if (codeOf(error) === 'ENOENT') return [];
        throw error;
      }
    });
  }

  postPreview(preview: Preview): void {
    writeFileSync(join(this.path, 'preview.json'), JSON.stringify(preview));
  }

  preview(): Preview {
    const text = textIn(join(this.path, 'preview.json'));
    return text === undefined ? { keys: [], conditions: [] } : (JSON.parse(text) as Preview);
  }

  /**
   * Returns true to the first process that claims this name, and false ever after. Replicas use it to hit a key
   * only once.
   */
  claim(name: string): boolean {
    try {
      writeFileSync(join(this.#folder('claims'), fileName(name)), '', { flag: 'wx' });
      return true;
    } catch (error) {
      if (codeOf(error) === 'EEXIST') return false;
      throw error;
    }
  }
}
