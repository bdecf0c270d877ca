import { redact } from '../../base/secrets.js';
import { plain } from '../../base/text.js';

export interface Progress {
  /** A line that stays. */
  say(line: string): void;
  /** The live line, which the next one replaces. Only a terminal shows it. */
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
