// The memory of a browser's processes from /proc, which includes copies that scripts cannot observe.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { sumValues } from '../page/sampling.js'

const SAMPLE_INTERVAL_MS = 50

function readProcessStatus(pid) {
  try {
    return readFileSync(`/proc/${pid}/status`, 'utf8')
  } catch {
    // The process has ended.
    return ''
  }
}

const parseStatusField = (status, name) =>
  Number(status.match(new RegExp(`^${name}:\\s+(\\d+)`, 'm'))?.[1] ?? 0)

/** The process and all its descendants. */
function getProcessTree(rootPid) {
  const pids = readdirSync('/proc').map(Number).filter(Boolean)
  const parents = new Map(
    pids.map((pid) => [pid, parseStatusField(readProcessStatus(pid), 'PPid')]),
  )
  const isDescendant = (pid) =>
    pid === rootPid || (parents.has(pid) && isDescendant(parents.get(pid)))
  return pids.filter(isDescendant)
}

/** Resident bytes, without mapped files. */
const getResidentBytes = (pids) =>
  1024 *
  sumValues(
    pids
      .map(readProcessStatus)
      .map((text) => parseStatusField(text, 'RssAnon') + parseStatusField(text, 'RssShmem')),
  )

/** Runs `action`. Returns its `result`, and on Linux the peak `growth` of the browser in bytes. */
export async function measurePeakGrowth(pid, action) {
  if (!existsSync('/proc/self/status')) return { result: await action() }
  const pids = getProcessTree(pid)
  const initialBytes = getResidentBytes(pids)
  let peakBytes = initialBytes
  const recordSample = () => {
    peakBytes = Math.max(peakBytes, getResidentBytes(pids))
  }
  const timer = setInterval(recordSample, SAMPLE_INTERVAL_MS)
  const result = await action().finally(() => clearInterval(timer))
  recordSample()
  return { result, growth: peakBytes - initialBytes }
}
