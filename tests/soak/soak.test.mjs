// A short soak, and proof that its check can fail.

import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { planPurchase } from './plan.mjs'
import { reconcileLedger } from './reconcile.mjs'

function runSoak(...args) {
  const script = fileURLToPath(new URL('run.mjs', import.meta.url))
  const run = spawnSync(process.execPath, [script, '--no-build', ...args], { encoding: 'utf8' })
  return { status: run.status, output: run.stdout + run.stderr }
}

test('steadfetch has no duplicated, lost, misreported or hung purchase', (t) => {
  const { status, output } = runSoak('--operations', '100', '--seed', '1')
  t.diagnostic(output)
  assert.match(output, /^duplicated +0\nlost +0\nmisreported +0\nhung +0$/m)
  assert.match(output, /^outcomes: .*unknown [1-9]/m)
  assert.match(output, /^userActions: .*wait for resolution [1-9]/m)
  assert.equal(status, 0)
})

test('ky, with a key for each call, charges twice', () => {
  const { status, output } = runSoak('--operations', '30', '--seed', '1', '--client', 'ky')
  assert.match(output, /^duplicated +[1-9]/m)
  assert.match(output, /^hung +0/m)
  assert.equal(status, 1)
})

test('an invalid argument gives an error that names it', () => {
  for (const [name, value] of Object.entries({ operations: '0', client: 'axios', sed: '1' })) {
    const { status, output } = runSoak(`--${name}`, value)
    assert.match(output.split('\n')[0], new RegExp(`--${name}`))
    assert.equal(status, 2)
  }
})

test('the seed decides the plan', () => {
  const planPurchases = (seed) =>
    Array.from({ length: 20 }, (_, index) => planPurchase(seed, index))
  assert.deepEqual(planPurchases(1), planPurchases(1))
  assert.notDeepEqual(planPurchases(1), planPurchases(2))
})

const createRow = (key) => ({ id: `payment-${key}`, key, reference: 'order' })
const createReport = (outcome, fields) => ({ references: ['order'], outcome, ...fields })
const RECONCILE_CASES = [
  [
    'a decline, then a payment',
    [createRow('late')],
    [createReport('rejected', { key: 'no', startedAt: 20 })],
    [],
  ],
  [
    'an unknown outcome, then a payment',
    [createRow('early')],
    [createReport('unknown'), createReport('applied')],
    [],
  ],
  ['two payments', [createRow('early'), createRow('late')], [], ['duplicated']],
  ['paid with no payment', [], [createReport('applied')], ['lost', 'misreported']],
  [
    "another payment's id",
    [createRow('early')],
    [createReport('applied', { id: 'other' })],
    ['misreported'],
  ],
  [
    'a rejected key that was charged',
    [createRow('late')],
    [createReport('rejected', { key: 'late' })],
    ['misreported'],
  ],
  [
    'a forgotten key',
    [createRow('early')],
    [createReport('not-sent', { startedAt: 20 })],
    ['misreported'],
  ],
  ['an error with no outcome', [createRow('early')], [createReport(undefined)], ['misreported']],
  ['a run with no end', [], [], ['hung'], 'still pending'],
]
for (const [name, ledger, reports, expected, hung] of RECONCILE_CASES) {
  test(`reconciling ${name} finds ${expected.join(' and ') || 'nothing'}`, () => {
    const firstSeenAt = new Map(Object.entries({ early: 10, late: 30 }))
    const violations = reconcileLedger(
      [{ name, references: ['order'], reports, hung }],
      ledger,
      firstSeenAt,
    )
    assert.deepEqual(
      Object.keys(violations).filter((kind) => violations[kind].length > 0),
      expected,
    )
  })
}
