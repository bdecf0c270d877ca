import { bugs } from './bugs.js';
import { diceFor } from './dice.js';
import { aimAt, survivableFault } from './faults.js';
import { shapeOf, statedParts } from './shape.js';

/** Bugs with which one of an event's parts can go astray are drawn more often, as they are the hardest to see. */
const bugDeck = [...Object.keys(bugs), 'acksFirst', 'dropped', 'swallowsPart', 'storesResends'];

export const sinksOf = (plan) => plan.components.filter(({ role }) => role === 'sink');

/** Draws shapes until one has a place for the bug. */
function brokenShape(bug, dice) {
  for (;;) {
    const plan = shapeOf(dice);
    const places = plan.components.filter((component) => bugs[bug].suits(component, plan));
    if (places.length > 0) return { plan, culprit: dice.pick(places) };
  }
}

/**
 * How an end's `effects` prints its rows: `rows` is the key once for each, `tabs` adds the part, `whole` is the key once
 * all its parts are there, and `any` is the key once one of them is.
 */
function listingFor(sink, need, dice) {
  if (need === 'double') return sink.inParts ? dice.pick(['rows', 'tabs']) : 'rows';
  if (!sink.inParts) return dice.pick(['rows', 'rows', 'any']);
  return dice.pick(['rows', 'tabs', 'whole', ...(need === 'loss' ? [] : ['any'])]);
}

/** What the scenario tells EventSim. It may leave things out, but it never lies. */
function evidenceFor(plan, culprit, need, dice) {
  const isFull = dice.chance(plan.bug ? 0.4 : 0.6);
  const checksDuplicated = need === 'double' && !isFull && dice.chance(0.3);
  const mustList = ['loss', 'double'].includes(need) && !checksDuplicated;
  // A workload that publishes to a queue needs no `accepted`: the broker's confirms are that list.
  const listsAccepted = isFull || dice.chance(0.4) || plan.entry === 'queue';
  const sinks = sinksOf(plan);
  for (const sink of sinks) {
    const isListed = isFull || (mustList && sink === culprit) || dice.chance(0.4);
    if (isListed && !checksDuplicated)
      sink.listing = listingFor(sink, sink === culprit ? need : undefined, dice);
    if (dice.chance(0.6)) sink.acks = sink.acksEarly ? 'early' : 'late';
    if (sink.inParts && (need === 'parts' || dice.chance(0.4))) sink.parts = statedParts(plan);
    // The manual asks for `parts` beside a key that is printed once for each part. Those that must pass follow it.
    if (sink.inParts && sink.listing === 'rows' && !plan.bug && listsAccepted) {
      sink.parts = statedParts(plan);
      if (!sink.parts) sink.listing = 'tabs';
    }
  }
  // The ends of a router are one entry of `endsAt`, and are described alike.
  const { listing, parts } = sinks.includes(culprit) ? culprit : sinks[0];
  if (plan.ending === 'router') for (const sink of sinks) Object.assign(sink, { listing, parts });
  return {
    listsAccepted,
    checksDuplicated,
    listsAtEachEnd: dice.chance(0.3),
    statesPolicies: dice.chance(0.7),
  };
}

/** Everything about one pipeline. Those with an odd seed are broken. */
export function planOf(seed) {
  const dice = diceFor(seed);
  const bug = seed % 2 === 1 ? dice.pick(bugDeck) : undefined;
  const { plan, culprit } = bug ? brokenShape(bug, dice) : { plan: shapeOf(dice) };
  Object.assign(plan, { seed, bug, faults: [] });
  const { plant, faults, faultsAt, needs } = bugs[bug] ?? {};
  let untouched = plan.components;
  if (culprit) {
    culprit.bug = bug;
    plant?.(culprit, plan, dice);
    const target = faultsAt?.(culprit, plan) ?? culprit;
    if (faults) {
      plan.faults.push(...faults(aimAt(plan, target, dice)));
      untouched = untouched.filter((component) => component !== target);
    }
  }
  // One fault to a component, so that none finds its target dead.
  for (const target of dice.shuffled(untouched).slice(0, bug ? dice.between(0, 1) : dice.between(1, 3)))
    plan.faults.push(survivableFault(plan, target, dice));
  return Object.assign(plan, evidenceFor(plan, culprit, needs?.(culprit), dice));
}
