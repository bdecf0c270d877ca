import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Decoded, decodeMessage, encode, type RecordName, wireType } from '../schemas/codec.js';
import type { Records } from '../schemas/generated.js';
import { codeOf } from '../schemas/errors.js';

const fileName = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 32);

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
