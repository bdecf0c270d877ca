import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Decoded, decodeMessage, encode, type RecordName, wireType } from '../../schemas/codec.js';
import type { Records } from '../../schemas/generated.js';
import { codeOf } from '../../base/errors.js';

/** What an adapter should know of a run before its traffic begins. */
export interface Preview {
  /** The first of the workload's, by which an adapter finds the field that holds them. */
  keys: string[];
  /** The `where` of each fault. Compiling the first takes a fifth of a second, which must not stall the traffic. */
  conditions: string[];
}

const fileName = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 32);

const textIn = (path: string): string | undefined =>
  existsSync(path) ? readFileSync(path, 'utf8') : undefined;

/** What the Simulation shares with the adapters that it starts on its own machine. */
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

  journals(instance: string): string {
    return this.#folder('journals', fileName(instance));
  }

  /** Makes up the password with which the run's proxy lets `guest` in from other addresses than loopback. */
  makeGuestPassword(): string {
    const password = randomBytes(16).toString('hex');
    writeFileSync(join(this.path, 'guest-password'), password, { mode: 0o600 });
    return password;
  }

  get guestPassword(): string | undefined {
    return textIn(join(this.path, 'guest-password'));
  }

  /** A probe that can't observe its program has no journal, and says why here. */
  noteObstacle(instance: string, reason: string): void {
    writeFileSync(join(this.#folder('obstacles'), fileName(instance)), reason);
  }

  obstacleOf(instance: string): string | undefined {
    return textIn(join(this.#folder('obstacles'), fileName(instance)));
  }

  /** A restarted worker gets its backlog before its control queue exists, so commands in force stand here too. */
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

  /** True for the first process that asks, and for no other. */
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
