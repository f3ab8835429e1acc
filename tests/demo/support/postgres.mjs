// A temporary PostgreSQL server, with a separate database for each test.

import pg from 'pg'
import { startPostgres } from '../../support/database-servers.mjs'

async function openConnection(url) {
  // Stopping the server ends open connections, which would otherwise be an uncaught error.
  const client = new pg.Client(url).on('error', () => {})
  await client.connect()
  return client
}

/** Runs the statements in `sql`. Resolves with the values of the last result, one on each line. */
async function runQuery(url, sql) {
  const client = await openConnection(url)
  const results = await client.query({ text: sql, rowMode: 'array' }).finally(() => client.end())
  return [results].flat().at(-1).rows.flat().join('\n')
}

/** Resolves with the members of `startPostgres()`, and `createDatabase()`. */
export async function startPostgresCluster() {
  const server = await startPostgres()
  let databaseCount = 0

  async function createDatabase() {
    const name = `test_${++databaseCount}`
    await runQuery(server.url, `CREATE DATABASE ${name}`)
    const url = new URL(name, server.url).href
    return {
      url,
      runQuery: (sql) => runQuery(url, sql),

      /** Blocks every write to `payments` until the returned function is called. */
      async lockPaymentsTable() {
        const client = await openConnection(url)
        await client.query('BEGIN; LOCK payments IN EXCLUSIVE MODE')
        return () => client.end()
      },
    }
  }

  return { ...server, createDatabase }
}
