/**
 * Maps names to cleaned names that are all different, by numbering those that would collide. A name that `clean`
 * leaves unchanged has priority over one that is cleaned to the same text.
 */
export function uniqueNames(
  names: readonly string[],
  clean: (name: string) => string,
): (name: string) => string {
  const given = new Map<string, string>();
  const taken = new Set<string>();
  for (const name of names.toSorted((a, b) => Number(clean(a) !== a) - Number(clean(b) !== b))) {
    let own = clean(name);
    // Names that differ only in case collide too, because they become file names and some file systems ignore case.
    for (let number = 2; taken.has(own.toLowerCase()); number++) own = `${clean(name)}_${number}`;
    taken.add(own.toLowerCase());
    given.set(name, own);
  }
  return (name) => given.get(name) ?? clean(name);
}

/** Makes a name valid in Avro, which allows only ASCII letters, digits and `_`, and no digit at the start. */
export function avroName(name: string): string {
  const ascii = name.replace(/\W/gu, (char) =>
    char < '\x80' ? '_' : `u${char.codePointAt(0)?.toString(16)}`,
  );
  return /^(\d|__|$)/.test(ascii) ? `n${ascii}` : ascii;
}

export function avroTypeName(name: string): string {
  const own = avroName(name).slice(0, 80);
  return /^(null|boolean|int|long|float|double|bytes|string|record|enum|array|map|fixed|error|union)$/.test(
    own,
  )
    ? `${own}_`
    : own;
}
