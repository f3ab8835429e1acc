// Extracts the code samples from the manual.

import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT_DIRECTORY = fileURLToPath(new URL('../../../', import.meta.url))

const HEADING_OR_BLOCK = /^#+ (?<title>.+)|^ *```(?<info>.*)\n(?<code>[\s\S]*?)^ *```/gm
const EXTENSIONS = { ts: 'ts', typescript: 'ts', tsx: 'tsx' }

/**
 * Returns the ts and tsx blocks of `page`, each with its heading and the line of its opening fence.
 * A block that opens with "ts api.ts" has that `fileName`, and the page's other blocks can import it.
 */
export function readSamples(page) {
  const text = readFileSync(join(ROOT_DIRECTORY, page), 'utf8')
  const samples = []
  let heading
  for (const { groups, index } of text.matchAll(HEADING_OR_BLOCK)) {
    heading = groups.title ?? heading
    const [language, label = ''] = groups.info?.split(' ') ?? []
    const extension = EXTENSIONS[language]
    if (!extension) continue
    const line = text.slice(0, index).split('\n').length
    const fileName = /^[\w-]+\.tsx?$/.exec(label)?.[0]
    samples.push({ page, heading, line, extension, fileName, code: groups.code })
  }
  return samples
}

export function readAllSamples() {
  const pages = readdirSync(join(ROOT_DIRECTORY, 'docs'), { recursive: true }).map(
    (name) => `docs/${name}`,
  )
  return ['README.md', ...pages].filter((page) => page.endsWith('.md')).flatMap(readSamples)
}

/** Returns a directory that lasts until `t` ends. In it, 'steadfetch' is the built package. */
export function createTemporaryDirectory(t) {
  mkdirSync(join(ROOT_DIRECTORY, 'build'), { recursive: true })
  const directory = mkdtempSync(join(ROOT_DIRECTORY, 'build', 'samples-'))
  t.after(() => rmSync(directory, { recursive: true, force: true }))
  return directory
}
