import { hash } from 'node:crypto';

/**
 * Returns a pseudo-random number from 0 to 1 that depends only on its arguments. Every seeded choice comes from
 * here, so separate processes agree on which keys a fault hits without talking to each other.
 */
export function draw(salt: string, key: string): number {
  return Number.parseInt(hash('sha256', `${salt}\0${key}`).slice(0, 12), 16) / 2 ** 48;
}
