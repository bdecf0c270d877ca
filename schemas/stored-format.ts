/** Why this release must leave something stored alone, if it must. */
export const formatProblem = (found: unknown, own: number): string | undefined =>
  found === own ? undefined : `it has format ${JSON.stringify(found)}, and this release reads format ${own}`;
