/**
 * The time from an event's start until the last of its ends had handled it. `handled` has the deliveries of each end, of
 * which the first to be done counts. Undefined if no end was seen to handle the event.
 */
export function elapsedMsUntil<Step>(
  handled: readonly (readonly Step[])[],
  endOf: (step: Step) => number,
  startMs: number,
): number | undefined {
  let elapsedMs: number | undefined;
  for (const steps of handled) {
    let endMs = Infinity;
    for (const step of steps) endMs = Math.min(endMs, endOf(step));
    if (steps.length > 0) elapsedMs = Math.max(elapsedMs ?? 0, endMs - startMs);
  }
  return elapsedMs;
}

export const isLate = (elapsedMs: number | undefined, { withinMs }: { withinMs: number }): boolean =>
  (elapsedMs ?? 0) > withinMs;
