// The statements that PostgreSQL and SQLite share. Both accept `$1` parameters.

import type { RecordId, StoreEntry } from './types.js'

export const TABLE = 'steadfetch_idempotency_v1'

/** The number of expired records that one statement deletes, which bounds its locks. */
export const CLEANUP_BATCH_SIZE = 1000

export interface Statement {
  text: string
  values: unknown[]
}

export const createSchema = (binaryType: string): string => `CREATE TABLE IF NOT EXISTS ${TABLE} (
  scope text NOT NULL,
  key text NOT NULL,
  version text NOT NULL,
  data text NOT NULL,
  expires_at bigint NOT NULL,
  body ${binaryType},
  PRIMARY KEY (scope, key)
);
CREATE INDEX IF NOT EXISTS ${TABLE}_expires_at ON ${TABLE} (expires_at);
`

const MATCH_ID = 'scope = $1 AND key = $2'

const listValues = ({ scope, key }: RecordId, { version, data, expiresAt, body }: StoreEntry) => [
  scope,
  key,
  version,
  data,
  expiresAt,
  body ?? null,
]

export const createSelect = ({ scope, key }: RecordId): Statement => ({
  text: `SELECT version, data, expires_at, body FROM ${TABLE} WHERE ${MATCH_ID}`,
  values: [scope, key],
})

export const createInsert = (id: RecordId, entry: StoreEntry): Statement => ({
  text: `INSERT INTO ${TABLE} (scope, key, version, data, expires_at, body)
    VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
  values: listValues(id, entry),
})

export const createSwap = (id: RecordId, version: string, entry?: StoreEntry): Statement =>
  entry
    ? {
        text: `UPDATE ${TABLE} SET version = $3, data = $4, expires_at = $5, body = $6
          WHERE ${MATCH_ID} AND version = $7`,
        values: [...listValues(id, entry), version],
      }
    : {
        text: `DELETE FROM ${TABLE} WHERE ${MATCH_ID} AND version = $3`,
        values: [id.scope, id.key, version],
      }

/** The outer condition excludes a record that was renewed after the subquery selected it. */
export const createCleanup = (nowMs: number): Statement => ({
  text: `DELETE FROM ${TABLE} WHERE expires_at <= $1 AND (scope, key) IN
    (SELECT scope, key FROM ${TABLE} WHERE expires_at <= $1 LIMIT ${CLEANUP_BATCH_SIZE})`,
  values: [nowMs],
})

export function convertRow(row: unknown): StoreEntry | undefined {
  if (!row) return undefined
  const { version, data, expires_at, body } = row as StoreEntry & { expires_at: unknown }
  return { version, data, expiresAt: Number(expires_at), body: body ?? undefined }
}

export const createClosedTransactionError = (): Error =>
  new Error(
    '`transaction` was used after it ended: the handler had responded, failed or timed out.',
  )
