// Feeds the proxy's parser damaged traffic for a while: `npm run fuzz -- SECONDS SEED`.
import fc from 'fast-check';
import { damagedStream, isRefused } from '../support/wire-fuzz.js';

const [seconds = 60, seed = Date.now() % 2 ** 31] = process.argv.slice(2).map(Number);
const counts = { read: 0, refused: 0 };
const property = fc.property(damagedStream, (bytes) => {
  counts[isRefused(bytes) ? 'refused' : 'read']++;
});
fc.assert(property, { seed, numRuns: Number.MAX_SAFE_INTEGER, interruptAfterTimeLimit: seconds * 1000 });
console.log(`Seed ${seed}: ${counts.read} streams read and ${counts.refused} refused, with no other error.`);
