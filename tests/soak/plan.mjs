// Plans each purchase's faults. The seed determines the plan; only interleaving varies by run.

import { createHash } from 'node:crypto'

/** Returns a random number generator seeded by `label`. */
export function createSeededRng(label) {
  let drawCount = 0
  const nextFloat = () =>
    createHash('sha256').update(`${label}/${drawCount++}`).digest().readUInt32BE() / 2 ** 32
  return {
    nextBoolean: (probability) => nextFloat() < probability,
    nextInt: (bound) => Math.floor(nextFloat() * bound),
    /** One name from `{ name: weight }`. */
    pickWeighted(weights) {
      let remaining = nextFloat() * Object.values(weights).reduce((sum, weight) => sum + weight)
      return Object.keys(weights).find((name) => {
        remaining -= weights[name]
        return remaining < 0
      })
    },
  }
}

const faultWeights = {
  'drop-request': 3,
  'drop-response': 5,
  'truncate-response': 3,
  'corrupt-response': 2,
  'gateway-timeout': 6,
  unavailable: 3,
  'rate-limit': 3,
  duplicate: 3,
  slow: 5,
  hang: 1,
  'late-request': 1,
}

/** Faults come in bursts, because only a burst outlasts a call's own retries. */
function planFaults(rng) {
  const bursts = Number(rng.pickWeighted({ 0: 2, 1: 4, 2: 3, 3: 1 }))
  return Array.from({ length: bursts }, () => {
    const fault = rng.pickWeighted(faultWeights)
    const causesTimeout = fault === 'hang' || fault === 'late-request'
    const burstLength = causesTimeout ? 1 : Number(rng.pickWeighted({ 1: 6, 3: 2, 6: 2 }))
    return Array(burstLength).fill(fault)
  }).flat()
}

const LOOKUP_FAULTS = { 'drop-request': 1, 'drop-response': 1, unavailable: 1 }

/** For most payments a whole look-up fails, retries included, so that their outcome stays unknown. */
const planLookupFaults = (rng) =>
  Array(Number(rng.pickWeighted({ 0: 2, 1: 1, 6: 3, 12: 2 }))).fill(rng.pickWeighted(LOOKUP_FAULTS))

/**
 * Purchase number `index`. Each of its `references` is one payment that must be made once, and
 * `faults[reference]` is what happens to that payment's first requests. Later ones are forwarded.
 * `lookupFaults[reference]` is the same for the resolution requests about its keys.
 */
export function planPurchase(seed, index) {
  const rng = createSeededRng(`${seed}/${index}/plan`)
  const name = `order-${index}`
  const references = rng.nextBoolean(0.15) ? [`${name}/deposit`, `${name}/balance`] : [name]
  return {
    name,
    references,
    amount: 100 + rng.nextInt(9900),
    card: references.length === 1 && rng.nextBoolean(0.15) ? 'tok_declined' : 'tok_visa',
    faults: Object.fromEntries(references.map((reference) => [reference, planFaults(rng)])),
    lookupFaults: Object.fromEntries(
      references.map((reference) => [reference, planLookupFaults(rng)]),
    ),
  }
}
