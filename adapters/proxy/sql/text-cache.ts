const maxTexts = 500;
const maxLength = 4096;

/** Remembers what recent short texts were read as, because an application sends the same few over and over. */
export class TextCache<Reading> {
  readonly #readings = new Map<string, Reading>();
  readonly #read: (text: string) => Reading;

  constructor(read: (text: string) => Reading) {
    this.#read = read;
  }

  get(text: string): Reading {
    if (text.length > maxLength) return this.#read(text);
    const known = this.#readings.get(text);
    if (known !== undefined) return known;
    const reading = this.#read(text);
    if (this.#readings.size >= maxTexts) this.#readings.clear();
    this.#readings.set(text, reading);
    return reading;
  }
}
