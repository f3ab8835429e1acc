// Draws one scenario as an SVG: load on the left, success on the right.
//
// It has a white background, since an image cannot detect the theme of its page.
import { getMean } from './table.mjs'

const WIDTH = 880
const HEIGHT = 310
const PANEL = { top: 88, width: 372, height: 190 }
const TEXT_COLOR = '#1f2328'
const FAULT_FILL = '#fdeeee'
const CAPACITY = 'healthy capacity'

/** Colours that stay apart with colour blindness, and dashes that tell them apart without any. */
const STROKES = {
  'no retries': 'stroke="#6e7781" stroke-width="1.5" stroke-dasharray="2 2"',
  'fixed delay': 'stroke="#d55e00" stroke-width="1.5" stroke-dasharray="6 3"',
  'jittered backoff': 'stroke="#e69f00" stroke-width="1.5"',
  steadfetch: 'stroke="#0072b2" stroke-width="2.5"',
  [CAPACITY]: `stroke="${TEXT_COLOR}" stroke-width="0.75"`,
}

/** Each window of the rate limit has a good start and a bad end, so success is shown per window. */
const SECONDS_PER_POINT = { 'rate-limit': 5 }

const roundCoordinate = (value) => Math.round(value * 10) / 10

const drawText = (x, y, content, attributes = '') =>
  `<text x="${roundCoordinate(x)}" y="${roundCoordinate(y)}"${attributes && ` ${attributes}`}>${content}</text>`

const drawPath = (points, stroke) =>
  `<path d="M${points.map((point) => point.map(roundCoordinate).join(' ')).join('L')}" fill="none" ${stroke}/>`

/** The multiples of `step` from 0 to `end`. */
const listTicks = (end, step) =>
  Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step)

/** The seconds to show: up to a little after the last strategy has recovered. */
function getVisibleSeconds({ faultEnd, runs }) {
  const maxRecoveryTime = Math.max(
    ...runs.map((run) => run.recoveryTime ?? Number.POSITIVE_INFINITY),
  )
  return Math.min(
    runs[0].loadBySecond.length,
    Math.ceil((faultEnd + maxRecoveryTime) / 10_000) * 10 + 10,
  )
}

/** `[second, value]` for the middle of each whole group of `groupSize` seconds. */
const averageGroups = (values, groupSize) =>
  listTicks(values.length - groupSize, groupSize).map((start) => [
    start + groupSize / 2,
    getMean(values.slice(start, start + groupSize)),
  ])

function drawPanel(
  scenario,
  { left, heading, series, groupSize, maxValue, step, formatLabel, limit },
) {
  const { faultStart, faultEnd, runs } = scenario
  const seconds = getVisibleSeconds(scenario)
  const getX = (second) => left + (second / seconds) * PANEL.width
  const getY = (value) => PANEL.top + (1 - value / maxValue) * PANEL.height
  const drawHorizontalLine = (value, stroke) =>
    drawPath(
      [0, seconds].map((second) => [getX(second), getY(value)]),
      stroke,
    )
  const [start, end] = [getX(faultStart / 1000), getX(faultEnd / 1000)]
  return [
    drawText(left, PANEL.top - 12, heading, 'font-weight="600"'),
    `<rect x="${roundCoordinate(start)}" y="${PANEL.top}" width="${roundCoordinate(end - start)}" height="${PANEL.height}" fill="${FAULT_FILL}"/>`,
    ...listTicks(maxValue, step).flatMap((value) => [
      drawHorizontalLine(value, 'stroke="#d8dee4"'),
      drawText(left - 6, getY(value) + 4, formatLabel(value), 'text-anchor="end"'),
    ]),
    ...listTicks(seconds, seconds > 80 ? 20 : 10).map((second) =>
      drawText(getX(second), getY(0) + 18, `${second} s`, 'text-anchor="middle"'),
    ),
    ...(limit ? [drawHorizontalLine(limit, STROKES[CAPACITY])] : []),
    ...runs.map((run) =>
      drawPath(
        averageGroups(run[series].slice(0, seconds), groupSize).map(([second, value]) => [
          getX(second),
          getY(value),
        ]),
        STROKES[run.strategy],
      ),
    ),
  ]
}

function drawLegend() {
  const names = Object.keys(STROKES)
  const getLeft = (index) => 16 + index * 152
  const entries = names.flatMap((name, index) => [
    drawPath(
      [0, 28].map((offset) => [getLeft(index) + offset, 46]),
      STROKES[name],
    ),
    drawText(getLeft(index) + 36, 50, name),
  ])
  return [
    ...entries,
    `<rect x="${getLeft(names.length)}" y="39" width="28" height="14" fill="${FAULT_FILL}" stroke="#d8dee4"/>`,
    drawText(getLeft(names.length) + 36, 50, 'fault'),
  ]
}

/** The SVG for one line of the simulator's output. */
export function drawPlot(scenario) {
  const { name, title, headroom, runs } = scenario
  const heading = `${name[0].toUpperCase()}${name.slice(1).replace('-', ' ')}: ${title}`
  const peak = Math.max(headroom, ...runs.flatMap((run) => run.loadBySecond))
  return `${[
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" height="${HEIGHT}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="${TEXT_COLOR}" stroke-linejoin="round">`,
    `<title>${heading}</title>`,
    `<rect x="0.5" y="0.5" width="${WIDTH - 1}" height="${HEIGHT - 1}" rx="6" fill="#fff" stroke="#d8dee4"/>`,
    drawText(16, 26, heading, 'font-size="15" font-weight="600"'),
    ...drawLegend(),
    ...drawPanel(scenario, {
      left: 44,
      heading: 'Requests, as a multiple of normal load',
      series: 'loadBySecond',
      groupSize: 1,
      maxValue: Math.ceil(peak),
      step: 1,
      formatLabel: (value) => `${value}×`,
      limit: headroom,
    }),
    ...drawPanel(scenario, {
      left: 484,
      heading: 'Calls that succeed, by when they were made',
      series: 'successBySecond',
      groupSize: SECONDS_PER_POINT[name] ?? 1,
      maxValue: 1,
      step: 0.25,
      formatLabel: (value) => `${value * 100}%`,
    }),
    '</svg>',
  ].join('\n')}\n`
}
