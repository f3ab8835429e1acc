// Statistics and ordering, for the page and for Node.

/** The nearest-rank quantile. */
export function getQuantile(values, fraction) {
  const sorted = values.toSorted((a, b) => a - b)
  return sorted[Math.max(0, Math.ceil(fraction * sorted.length) - 1)]
}

export const getMedian = (values) => getQuantile(values, 0.5)

export const sumValues = (values) => values.reduce((total, value) => total + value, 0)

export const createRange = (length) => Array.from({ length }, (_, index) => index)

export const waitForDelay = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

/** Returns a seeded replacement for `Math.random`: the Park-Miller generator. */
export function createSeededRandom(seed) {
  let state = seed
  return () => {
    state = (state * 48_271) % 2_147_483_647
    return state / 2_147_483_647
  }
}

export const shuffleItems = (items, random) =>
  items
    .map((item) => [random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item)

/**
 * Takes one sample for each id in each round, and returns the samples by id. The order changes
 * with the round, so that drift and the previous client's garbage do not always affect the same client.
 */
export async function sampleInterleaved(ids, rounds, takeSample) {
  const random = createSeededRandom(1)
  const samples = Object.fromEntries(ids.map((id) => [id, []]))
  for (let round = 0; round < rounds; round++) {
    for (const id of shuffleItems(ids, random)) samples[id].push(await takeSample(id))
  }
  return samples
}

/** Runs `action` for every id at once, and returns the results by id. */
export const mapConcurrently = async (ids, action) =>
  Object.fromEntries(await Promise.all(ids.map(async (id) => [id, await action(id)])))
