const stopSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const interruption = new AbortController();

/** Aborts when the user interrupts the command. */
export const { signal } = interruption;

/** Lets the command heal its faults and stop its processes before it exits. */
export function abortAtSignals(): void {
  for (const name of stopSignals) process.on(name, () => interruption.abort());
}

/** Restores Node's default, which is to exit at once. */
export function exitAtSignals(): void {
  for (const name of stopSignals) process.removeAllListeners(name);
}
