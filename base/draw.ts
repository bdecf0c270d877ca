import { createHash } from 'node:crypto';

/** A number from 0 to 1 that depends on nothing but its arguments. All seeded choices come from here. */
export function draw(salt: string, key: string): number {
  return createHash('sha256').update(`${salt}\0${key}`).digest().readUIntBE(0, 6) / 2 ** 48;
}
