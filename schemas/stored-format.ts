/** Says why this release can't read stored data whose format number is `found`, or returns undefined if it can. */
export const formatProblem = (found: unknown, own: number): string | undefined =>
  found === own ? undefined : `it has format ${JSON.stringify(found)}, and this release reads format ${own}`;
