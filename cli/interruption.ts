const stopSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const interruption = new AbortController();

export const { signal } = interruption;

export function abortAtSignals(): void {
  for (const name of stopSignals) process.on(name, () => interruption.abort());
}

export function dieAtSignals(): void {
  for (const name of stopSignals) process.removeAllListeners(name);
}
