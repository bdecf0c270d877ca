import { maxLineLength } from './input.js';

/**
 * Splits a stream of text into lines. A line that is too long is cut to one character over the limit, so that it
 * can't fill the memory and is still refused as too long.
 */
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
