// Renders the outbox's entries, and the reports that the server has stored.

import type { Outbox, OutboxEntry, OutboxEntryStatus } from 'steadfetch/outbox'
import { createElement, getElement, setText } from '../shared/dom'
import { formatCount } from '../shared/format'
import { authHeaders } from '../shared/session'

export interface ReportMetadata {
  title: string
}

interface StoredReport {
  fields: { title: string; job?: string }
  files: { size: number }[]
}

const TONES: Record<OutboxEntryStatus, string> = {
  queued: '',
  sending: 'pending',
  succeeded: 'success',
  rejected: 'error',
  unknown: 'warning',
}

/** An entry is replaced when it changes, so an unchanged one keeps its row. */
const rows = new WeakMap<OutboxEntry, HTMLElement>()

const formatSize = (size: number) => `${Math.ceil(size / 1000)} kB`

const createRow = (...cells: (Node | string)[][]) =>
  createElement('tr', '', ...cells.map((children) => createElement('td', '', ...children)))

function createEntryRow(outbox: Outbox<ReportMetadata>, entry: OutboxEntry<ReportMetadata>) {
  const { id, status, partition, size, attempts, metadata, result } = entry
  const description = [
    metadata?.title || '(no title)',
    createElement('small', '', `${partition} · ${formatSize(size)}`),
  ]
  if (status === 'rejected' || status === 'unknown') {
    const createButton = (label: string, onclick: () => unknown) =>
      Object.assign(createElement('button', '', label), { onclick })
    const reason = result?.status ? `HTTP ${result.status}. ` : ''
    description.push(
      createElement('small', '', `${reason}Later reports of this job are blocked.`),
      createButton('Retry', () => outbox.retryEntry(id)),
      createButton('Remove', () => outbox.removeEntry(id)),
    )
  }
  const tag = createElement('span', 'tag', status)
  tag.dataset.tone = TONES[status]
  const row = createRow(description, [`${attempts}`], [tag])
  rows.set(entry, row)
  return row
}

export function renderQueue(outbox: Outbox<ReportMetadata>): void {
  const { entries, pendingCount } = outbox.state
  const deliveredCount = entries.length - pendingCount
  setText(getElement('#queue [role=status]'), `${pendingCount} pending`)
  const progress = { max: entries.length || 1, value: deliveredCount }
  Object.assign(getElement('#queue progress'), progress)
  getElement('#clear').hidden = !deliveredCount
  getElement('#queue tbody').replaceChildren(
    ...entries.map((entry) => rows.get(entry) ?? createEntryRow(outbox, entry)),
  )
}

let shownReportCount = 0

/** It bypasses the simulated network, to show the server's rows even after a dropped response. */
export async function renderStoredReports(): Promise<void> {
  const response = await fetch('/api/reports', { headers: authHeaders }).catch(() => undefined)
  const reports: StoredReport[] | undefined = response?.ok ? await response.json() : undefined
  // Responses can arrive out of order, and reports are never deleted.
  if (!reports || reports.length < shownReportCount) return
  shownReportCount = reports.length
  setText(getElement('#received .tag'), formatCount(reports.length, 'report'))
  getElement('#received tbody').replaceChildren(
    ...reports.map(({ fields, files: [photo] }) =>
      createRow(
        [fields.title, createElement('small', '', fields.job ?? '')],
        [photo?.size ? formatSize(photo.size) : 'none'],
      ),
    ),
  )
}
