/** What differs between the SQL of one server and another, as far as finding writes and their values goes. */
export interface Dialect {
  /** The characters that quote a name, and those that quote a string. */
  nameQuotes: string;
  stringQuotes: string;
  /** Whether a name without quotes means its lower-case form. */
  foldsNames: boolean;
  /** Whether a backslash escapes in an ordinary string. */
  hasBackslashEscapes: boolean;
  /** Gives the value of a string with backslash escapes. Its doubled quotes have been made single. */
  unescape(body: string): string;
  /** Whether there are E'…', U&'…' and $tag$…$tag$ strings. */
  hasPostgresStrings: boolean;
  /** PostgreSQL's block comments nest. MySQL has # comments, needs a space after --, and runs what is in a /*! comment. */
  comments: 'postgres' | 'mysql';
  /** Whether the server runs the comment that starts with a mark such as `/*!80000`. Without this, it runs them all. */
  runsComment?(mark: string): boolean;
  /** Whether a name without quotes may start with a digit, as `2fa_codes` does. */
  hasDigitNames?: boolean;
  placeholder: '$' | '?';
  /** The first words of statements that write no rows, such as `set`. A statement with an unknown word may write. */
  inertVerbs: ReadonlySet<string>;
  /**
   * A `stable` function gives the same for the same arguments, and the time counts as such. A `volatile` one does not.
   * Neither writes to a table. The answer is undefined for all other functions.
   */
  builtIn(name: string, schema: string | undefined): 'stable' | 'volatile' | undefined;
  /** The elements of an array that is written as text. It is undefined if the text is no array. */
  elementsOf(text: string): (string | null)[] | undefined;
  /** The text that a value stands for, if the dialect has a way to spell bytes. Otherwise it is the value itself. */
  plainText(value: string): string;
}

export const wordSet = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));
