import { setFlagsFromString } from 'node:v8';

/**
 * On a machine with much memory, V8 lets the heap grow to four times what is in use before it collects garbage. In a long
 * run most of the peak would be garbage. This is for commands only, since a program that imports us owns its process.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString('--heap-growing-percent=50');
}
