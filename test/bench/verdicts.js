// `npm run bench -- verdicts` holds EventSim's answers against the witnesses of generated pipelines.
// SEEDS=17 or SEEDS=1-20,35 picks the pipelines, and AT_ONCE says how many run side by side.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../support/files.js';
import { spread } from './turns.js';
import { trial } from './verdicts/trial.js';

const missKinds = ['wrongPasses', 'wrongFails', 'wrongCounts', 'healthyHarmed', 'failedRuns'];
const leastPassShare = 0.98;

function seedsOf(text) {
  return text.split(',').flatMap((range) => {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
    if (!(Number(first) <= Number(last)))
      throw new Error(`SEEDS must be like 17 or 1-20,35, and "${range}" is not.`);
    return Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index);
  });
}

const mustPass = ({ bug, hasFullEvidence }) => !bug && hasFullEvidence;
const passed = ({ verdict }) => verdict === 'pass';
const wasHarmed = ({ lost, doubled }) => lost + doubled > 0;

function tell(result, isAlone) {
  const {
    seed,
    bug = 'healthy',
    verdict = 'no verdict',
    lost,
    doubled,
    unknown,
    misses,
    reasons = [],
  } = result;
  const lines = Object.entries(misses).map(([kind, what]) => `MISS (${kind}): ${what}`);
  if (lines.length > 0 || isAlone || (mustPass(result) && !passed(result))) {
    const kept = join(root, '.eventsim/verdicts', String(seed));
    rmSync(kept, { recursive: true, force: true });
    cpSync(result.folder, kept, { recursive: true });
    lines.push(...reasons, `Kept in ${kept}`);
  }
  const head = `${seed} ${bug}: ${verdict}, ${unknown} unknown. The witnesses show ${lost} lost and ${doubled} doubled.`;
  console.error([head, ...lines].join('\n    '));
}

function figuresOf(results) {
  const count = (...tests) => results.filter((result) => tests.every((test) => test(result))).length;
  const isBroken = ({ bug }) => bug !== undefined;
  const isBare = (result) => !isBroken(result) && !mustPass(result);
  return {
    pipelines: results.length,
    ...Object.fromEntries(missKinds.map((kind) => [kind, count(({ misses }) => kind in misses)])),
    healthyWithEvidence: count(mustPass),
    healthyWithEvidencePassed: count(mustPass, passed),
    otherHealthy: count(isBare),
    otherHealthyPassed: count(isBare, passed),
    broken: count(isBroken),
    brokenHarmed: count(isBroken, wasHarmed),
    brokenHarmedFailed: count(isBroken, wasHarmed, ({ verdict }) => verdict === 'fail'),
    unknownEvents: results.reduce((sum, { unknown }) => sum + unknown, 0),
  };
}

export default async function verdicts() {
  const seeds = seedsOf(process.env.SEEDS ?? '1-300');
  const atOnce = Number(process.env.AT_ONCE ?? 3);
  if (!(Number.isInteger(atOnce) && atOnce > 0)) throw new Error('AT_ONCE must be a whole number above 0.');
  const waiting = seeds.values();
  const results = [];
  async function runLane(_, lane) {
    for (const seed of waiting) {
      const result = await trial(seed, `verdicts-${lane}`);
      tell(result, seeds.length === 1);
      results.push(result);
    }
  }
  await Promise.all(Array.from({ length: atOnce }, runLane));
  const figures = figuresOf(results);
  const passesEnough = figures.healthyWithEvidencePassed >= leastPassShare * figures.healthyWithEvidence;
  if (!passesEnough || missKinds.some((kind) => figures[kind] > 0)) process.exitCode = 1;
  return Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, spread([value])]));
}
