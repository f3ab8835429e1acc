// Compares the outcomes that the pages reported with the server's ledger.

/**
 * Returns why `report` is false, or undefined. `rows` are the payments for one reference.
 *
 * A report of no effect covers its own key, and every key that had been sent before its
 * call started. A later key belongs to a later call.
 */
function findContradiction(report, rows, firstSeenAt) {
  if (report.outcome === 'unknown') return undefined
  if (report.outcome === 'applied') {
    const isRecorded = rows.some((row) => report.id === undefined || row.id === report.id)
    return isRecorded ? undefined : 'the ledger has no such payment'
  }
  if (report.outcome !== 'rejected' && report.outcome !== 'not-sent')
    return 'the outcome is invalid'
  const covered = rows.find(
    ({ key }) => key === report.key || firstSeenAt.get(key) < report.startedAt,
  )
  return covered && `it was charged under ${covered.key}`
}

/**
 * Returns the violations in each of the four categories, one line for each purchase.
 *
 * @param {{ name: string, references: string[], reports: object[], hung?: string }[]} results
 *   A purchase that did not hang ended with the page showing it as paid.
 * @param {{ id: string, key: string, reference: string }[]} ledger
 * @param {Map<string, number>} firstSeenAt When each key first reached the proxy.
 */
export function reconcileLedger(results, ledger, firstSeenAt) {
  const rows = new Map()
  for (const row of ledger) rows.set(row.reference, [...(rows.get(row.reference) ?? []), row])
  const getRows = (reference) => rows.get(reference) ?? []
  const violations = { duplicated: [], lost: [], misreported: [], hung: [] }

  for (const { name, references, reports, hung } of results) {
    const duplicated = references.find((reference) => getRows(reference).length > 1)
    if (duplicated)
      violations.duplicated.push(`${duplicated}: charged ${getRows(duplicated).length} times`)

    const missing = references.find((reference) => getRows(reference).length === 0)
    if (hung) violations.hung.push(`${name}: ${hung}`)
    else if (missing) violations.lost.push(`${missing}: shown as paid, and never charged`)

    const [falseReport] = reports.flatMap((report) =>
      report.references.flatMap((reference) => {
        const reason = findContradiction(report, getRows(reference), firstSeenAt)
        return reason ? `${reference}: reported ${JSON.stringify(report)}, but ${reason}` : []
      }),
    )
    if (falseReport) violations.misreported.push(falseReport)
  }
  return violations
}
