// Rewrites an optimized module, in binaryen's text format, into an equivalent one that deflates
// better. wasm-opt minimizes the uncompressed size only.

const FUNCTION = /^ \(func [\s\S]*?^ \)\n/gm

/** A function whose whole body is a trap. The group is its name. */
const TRAP_FUNCTION = /^ \(func (\$(?:"[^"]*"|\S+)).*\n {2}\(unreachable\)\n \)/gm

const TABLE_CONTENTS = /^ \(elem .*/m
const NAME = /\$(?:"[^"]*"|[^\s)]+)/g

/** How much of a function's similarity to an earlier one still counts after each one between. */
const SIMILARITY_DECAY = 0.6

/** Makes the table's traps one function, so that the others and their types become unused. */
function mergeTraps(text) {
  const names = [...text.matchAll(TRAP_FUNCTION)].map(([, name]) => name)
  return text.replace(TABLE_CONTENTS, (contents) =>
    contents.replace(NAME, (name) => (names.includes(name) ? names[0] : name)),
  )
}

/** An `f64.const` takes 9 bytes, and a converted integer as few as 3. Engines fold the conversion. */
function shortenConstants(text) {
  return text.replace(/\(f64\.const ([^)]+)\)/g, (instruction, literal) => {
    const value = Number(literal)
    const isInt32 = Object.is(value | 0, value)
    return isInt32 ? `(f64.convert_i32_s (i32.const ${value}))` : instruction
  })
}

/** The pairs of adjacent instructions in a function's `source`, without their labels. */
function listInstructionPairs(source) {
  const instructions = source.replace(/\$(block|label)\d*/g, '').match(/\(.*/g)
  return new Set(instructions.map((instruction, index) => instruction + instructions[index + 1]))
}

/** The cosine similarity of two sets. */
function getSimilarity(first, second) {
  let sharedCount = 0
  for (const item of first) if (second.has(item)) sharedCount++
  return sharedCount / Math.sqrt(first.size * second.size)
}

/** Follows each function with the most similar one, since deflate encodes near matches in fewer bits. */
function sortFunctions(text) {
  const candidates = text
    .match(FUNCTION)
    .map((source) => ({ source, pairs: listInstructionPairs(source), score: 0 }))
    .sort((first, second) => first.pairs.size - second.pairs.size)
  return text.replace(FUNCTION, () => {
    const { source, pairs } = candidates.shift()
    for (const candidate of candidates) {
      candidate.score = candidate.score * SIMILARITY_DECAY + getSimilarity(candidate.pairs, pairs)
    }
    candidates.sort((first, second) => second.score - first.score)
    return source
  })
}

/** Returns the rewritten `text`, from which the assembler must remove the unused functions. */
export const compactModule = (text) => sortFunctions(shortenConstants(mergeTraps(text)))
