/** The names in the changelog's tables under "Removed or renamed". A row counts only if it gives an upgrade step. */
function removedNames(changelog) {
  const sections = changelog.split(/^#+ /m).filter((section) => section.startsWith('Removed or renamed\n'));
  const rows = sections.flatMap((section) => [...section.matchAll(/^\| `([^`]+)` +\|(.*)\|$/gm)]);
  return rows.filter(([, , step]) => step.trim() !== '').map(([, name]) => name);
}

/** A name covers what belongs to it: a key covers its inner keys, a command its flags, and a metric its labels. */
const covers = (removed, name) => name.startsWith(removed) && /^($|[ .?{])/.test(name.slice(removed.length));

/**
 * Finds the names that users were shown, that this build lacks, and for which the changelog has no upgrade step.
 *
 * @param {string[]} shown The names in a released manual.
 * @param {string[]} present The names that this build has.
 * @param {string} changelog The text of CHANGELOG.md.
 */
export function goneWithNoUpgradeStep(shown, present, changelog) {
  const removed = removedNames(changelog);
  return shown.filter((name) => !present.includes(name) && !removed.some((each) => covers(each, name)));
}
