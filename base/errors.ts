export const exitCodes = { pass: 0, fail: 1, badInput: 2, inconclusive: 3, interrupted: 130 } as const;

/** Something that the user can mend. It is shown without a stack, and gives exit code 2. */
export class InputError extends Error {
  override readonly name = 'InputError';
}

export function messageOf(error: unknown): string {
  // A refused connection to a name with several addresses has no message of its own.
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;
