import { redact } from '../../base/secrets.js';
import { plain } from '../../base/text.js';

/** Where a long command tells the user how it is getting on. */
export interface Progress {
  /** Prints a line that stays on the screen. */
  say(line: string): void;
  /** Shows a status line, which the next line replaces. It appears only on a terminal. */
  show(line: string): void;
}

export const silentProgress: Progress = { say: () => {}, show: () => {} };

export function progressOn(stream: NodeJS.WriteStream): Progress {
  const show = (line: string): void => {
    if (stream.isTTY) stream.write(`\r\u001b[K${plain(redact(line)).slice(0, (stream.columns || 80) - 1)}`);
  };
  return {
    show,
    say(line) {
      show('');
      stream.write(`${plain(redact(line))}\n`);
    },
  };
}
