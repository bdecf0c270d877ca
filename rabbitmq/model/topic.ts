/** Whether `parts` fit a pattern in which `many` stands for any run of parts, and `one` for any single part. */
function fits(pattern: readonly string[], parts: readonly string[], one: string, many: string): boolean {
  // reached[n] is true if the tokens so far can match exactly the first n parts.
  let reached = [true, ...parts.map(() => false)];
  for (const token of pattern) {
    const first = reached.indexOf(true);
    if (first < 0) return false;
    const before = reached;
    reached = before.map((_, n) =>
      token === many ? n >= first : before[n - 1] === true && (token === one || token === parts[n - 1]),
    );
  }
  return reached.at(-1) === true;
}

const words = (key: string): string[] => (key === '' ? [] : key.split('.'));

export const matchesTopic = (pattern: string, key: string): boolean =>
  fits(words(pattern), words(key), '*', '#');

export const matchesGlob = (pattern: string, name: string): boolean =>
  fits(Array.from(pattern), Array.from(name), '?', '*');
