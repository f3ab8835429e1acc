// Markdown output.

/** A number with a fixed count of decimals, or "n/a" for what could not be measured. */
export const formatNumber = (value, digits = 0) =>
  Number.isFinite(value)
    ? value.toLocaleString('en-US', {
        minimumFractionDigits: digits,
        maximumFractionDigits: digits,
        signDisplay: 'negative',
      })
    : 'n/a'

/** The last two cells of a row that has a target. */
export const formatTargetCells = (target, isMet) => [target, isMet ? 'met' : '**missed**']

/** Prints a table with Target and Result columns, which are empty in rows with no target. */
export function printTable({ title, method, columns, rows }) {
  const header = [...columns, 'Target', 'Result']
  const widths = header.map((name, index) =>
    Math.max(name.length, ...rows.map((row) => row[index]?.length ?? 0)),
  )
  const formatLine = (cells, fill) =>
    `| ${widths.map((width, index) => (cells[index] ?? '').padEnd(width, fill)).join(' | ')} |`
  const lines = [formatLine(header), formatLine([], '-'), ...rows.map((row) => formatLine(row))]
  console.log(`### ${title}\n\n${method.trim().replace(/\s+/g, ' ')}\n\n${lines.join('\n')}\n`)
}
