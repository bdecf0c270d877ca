import { maxLineLength } from './input.js';

/** Cuts a stream of text into lines. Of one that is too long it keeps just enough to show that. */
export class Lines {
  #rest = '';

  take(text: string): string[] {
    const lines = text.split('\n');
    lines[0] = (this.#rest + lines[0]).slice(0, maxLineLength + 1);
    this.#rest = lines.pop() ?? '';
    return lines;
  }

  end(): string[] {
    return this.#rest === '' ? [] : this.take('\n');
  }
}
