import { createHash } from 'node:crypto';

/**
 * Returns a pseudo-random number from 0 to 1 that depends only on its arguments. Every seeded choice comes from
 * here, so separate processes agree on which keys a fault hits without talking to each other.
 */
export function draw(salt: string, key: string): number {
  return createHash('sha256').update(`${salt}\0${key}`).digest().readUIntBE(0, 6) / 2 ** 48;
}
