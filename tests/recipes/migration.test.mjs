// Checks docs/migrating.md against the installed ky and axios.

import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, test } from 'node:test'
import axios from 'axios'
import ky from 'ky'
import { createClient } from 'steadfetch'
import { startFixtureServer } from '../support/fixture-server.mjs'
import { AXIOS_CASES } from './support/axios-cases.mjs'
import { KY_CASES } from './support/ky-cases.mjs'
import { ROOT_DIRECTORY } from './support/manual.mjs'

const readText = (path) => readFileSync(join(ROOT_DIRECTORY, path), 'utf8')

/** Returns the rows of the table under `heading`, as `{ names, mapping }`. */
function readTable(heading) {
  const section = readText('docs/migrating.md').split(`## ${heading}\n`)[1].split('\n## ')[0]
  return [...section.matchAll(/^\| (`.*?) \| (.*) \|$/gm)].map(([, names, mapping]) => ({
    names: names.replaceAll('`', '').split(', '),
    mapping,
  }))
}

/** Returns the property names of the declaration that starts with `opening` in the file `path`. */
function readPropertyNames(path, opening, prefix = '') {
  const source = readText(`node_modules/${path}`).replace(/\/\*[\s\S]*?\*\//g, '')
  const [, indentation, body] = new RegExp(
    `^export ${opening}\\b.*\\{\\s*\\n( +)([\\s\\S]*?)^\\}`,
    'm',
  ).exec(source)
  const properties = (indentation + body).matchAll(new RegExp(`^${indentation}(\\w+)\\??:`, 'gm'))
  return [...properties].map((match) => prefix + match[1])
}

const LIBRARIES = {
  ky: {
    cases: KY_CASES,
    optionNames: [
      ...readPropertyNames('ky/distribution/types/options.d.ts', 'type KyOptions'),
      ...readPropertyNames('ky/distribution/types/options.d.ts', 'interface Options'),
      ...readPropertyNames('ky/distribution/types/retry.d.ts', 'type RetryOptions', 'retry.'),
      ...readPropertyNames('ky/distribution/types/hooks.d.ts', 'type Hooks', 'hooks.'),
    ],
    bodyOption: 'body',
    sendRequest: (url, options) => ky(url, { timeout: 60_000, ...options }).json(),
  },
  axios: {
    cases: AXIOS_CASES,
    optionNames: readPropertyNames('axios/index.d.ts', 'interface AxiosRequestConfig'),
    bodyOption: 'data',
    // Without `proxy: false`, axios would use a proxy from the environment.
    sendRequest: async (url, options) => (await axios(url, { proxy: false, ...options })).data,
  },
}

async function runCase(t, testCase, options, { sendRequest, bodyOption }) {
  const server = await startFixtureServer(t)
  const route = await server.addRoute(testCase.responses ?? {})
  const otherUrl = (await server.addRoute({}, { cors: true })).url
  const logged = []
  const context = { url: route.url, otherUrl, bodyOption, log: (value) => logged.push(value) }
  const result = await Promise.resolve()
    .then(() =>
      sendRequest(
        testCase.path ?? route.url,
        typeof options === 'function' ? options(context) : options,
      ),
    )
    .then(
      (data) => ({ data }),
      (error) => ({ error }),
    )
  return testCase.getObservation({ ...result, logged, requests: await route.getRequests() })
}

for (const [libraryName, library] of Object.entries(LIBRARIES)) {
  describe(libraryName, { concurrency: 8 }, () => {
    const rows = readTable(`${libraryName} options`)
    const mappedNames = rows
      .filter(({ mapping }) => !/^None: \S/.test(mapping))
      .map(({ names }) => names[0])

    test('the table has exactly the options in its types', () => {
      assert.deepEqual(rows.flatMap(({ names }) => names).sort(), library.optionNames.toSorted())
    })

    test('each mapped row has a case', () => {
      assert.deepEqual(Object.keys(library.cases), mappedNames)
    })

    test('an option that steadfetch lacks is refused by name', async () => {
      const api = createClient({ fetch: async () => new Response() })
      for (const name of rows.flatMap(({ names, mapping }) =>
        mapping.startsWith('None') ? names : [],
      )) {
        const options = name.split('.').reduceRight((value, field) => ({ [field]: value }), true)
        await assert.rejects(api.get('http://127.0.0.1/', options), {
          kind: 'invalid',
          message: new RegExp(name),
        })
      }
    })

    for (const [name, testCase] of Object.entries(library.cases)) {
      test(name, async (t) => {
        const { peerOptions, steadfetchOptions, shortcut = 'json', expected } = testCase
        if (peerOptions)
          assert.deepEqual(
            await runCase(t, testCase, peerOptions, library),
            expected,
            `${libraryName} differs`,
          )
        const sendRequest = (url, options) => createClient()(url, options)[shortcut]()
        assert.deepEqual(
          await runCase(t, testCase, steadfetchOptions, { sendRequest, bodyOption: 'body' }),
          expected,
        )
      })
    }
  })
}
