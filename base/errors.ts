export const exitCodes = { pass: 0, fail: 1, badInput: 2, inconclusive: 3, interrupted: 130 } as const;

/**
 * An error that the user can fix, such as a mistake in a scenario or a broker that can't be reached. Any folder may
 * throw one. The command line prints its message without a stack trace and exits with code 2, so the message must
 * say what is wrong and what to do about it:
 *
 *     throw new InputError(`Cannot read ${path}: it is a folder. Name a file in it.`);
 */
export class InputError extends Error {
  override readonly name = 'InputError';
}

export function messageOf(error: unknown): string {
  // When a host name has several addresses and all refuse the connection, Node throws an error with no message.
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;
