// Parses and validates the command line.

import { readFileSync } from 'node:fs'
import { validateHeaderName, validateHeaderValue } from 'node:http'
import { parseArgs } from 'node:util'
import { CheckerError } from './checker-error.js'
import { isLoopbackUrl } from './loopback.js'
import { expandTemplate } from './request-body.js'
import type { HeaderRecord } from './transport.js'

export const USAGE = `Usage: npx steadfetch check <url> [options]

Tests whether an endpoint honours idempotency keys. It sends real writes: use test data.

  --json <body|@file>           A JSON body. {{unique}} becomes a new value for each write
  --data <body|@file>           A form body, or any other with a Content-Type header
  --changed-body <body|@file>   A second valid body. Default: the first with one value changed
  --method <method>             Default: POST
  --header <name: value>        A header of every request. Repeatable
  --other-user-header <n: v>    Replaces a header to authenticate as a second user. Repeatable
  --count-url <url>             Returns the number of effects, or a JSON array of them
  --count-command <command>     A shell command that prints the same
  --resolve-url <url>           The key resolution endpoint
  --scope <user>                The first user's Idempotency-Scope, if the server requires it
  --origin <origin>             The origin of the page, to test CORS
  --key-header <name>           Default: Idempotency-Key
  --timeout <ms>                For one request, and for polling a key. Default: 30000
  --format <text|json>          Default: text
  --allow-remote                Permits URLs that are not loopback

Exit code: 0 if keys are honoured, 1 if a check failed, 2 if the result is inconclusive.`

export interface CheckOptions {
  url: URL
  method: string
  /** It may contain `{{unique}}`. */
  bodyTemplate: string
  changedBodyTemplate: string | undefined
  contentType: string | undefined
  /** Names are lowercase. */
  headers: HeaderRecord
  otherUserHeaders: HeaderRecord | undefined
  countUrl: URL | undefined
  countCommand: string | undefined
  resolveUrl: URL | undefined
  scope: string | undefined
  origin: string | undefined
  keyHeader: string
  timeout: number
  isJsonFormat: boolean
}

export const DEFAULT_KEY_HEADER = 'Idempotency-Key'
const MAX_TIMEOUT = 3_600_000

const FLAGS = {
  json: { type: 'string' },
  data: { type: 'string', short: 'd' },
  'changed-body': { type: 'string' },
  method: { type: 'string', short: 'X' },
  header: { type: 'string', short: 'H', multiple: true },
  'other-user-header': { type: 'string', multiple: true },
  'count-url': { type: 'string' },
  'count-command': { type: 'string' },
  'resolve-url': { type: 'string' },
  scope: { type: 'string' },
  origin: { type: 'string' },
  'key-header': { type: 'string' },
  timeout: { type: 'string' },
  format: { type: 'string' },
  'allow-remote': { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const

function throwInvalid(flag: string, expected: string): never {
  throw new CheckerError(`Invalid ${flag}: expected ${expected}.`)
}

/** Returns the result of `parse`. Its own error is discarded, since it can quote a secret. */
function parseOrThrow<T>(flag: string, expected: string, parse: () => T): T {
  try {
    return parse()
  } catch {
    return throwInvalid(flag, expected)
  }
}

function parseFlags(args: string[]) {
  try {
    return parseArgs({ args, options: FLAGS, allowPositionals: true })
  } catch (error) {
    throw new CheckerError(`${(error as Error).message}\n\n${USAGE}`)
  }
}

function parseHttpUrl(flag: string, text: string, base?: URL): URL {
  const expected = 'a URL that starts with http:// or https://'
  const url = parseOrThrow(flag, expected, () => new URL(text, base))
  return /^https?:$/.test(url.protocol) ? url : throwInvalid(flag, expected)
}

function parseHeaders(flag: string, lines: string[], keyHeader: string): HeaderRecord {
  const headers = new Headers()
  for (const line of lines) {
    parseOrThrow(flag, '"Name: value", in Latin-1 and on one line', () => {
      const [, name = '', value = ''] = /^([^:]+):(.*)$/s.exec(line.trim()) ?? []
      validateHeaderValue(name, value)
      headers.append(name.trim(), value)
    })
  }
  if (headers.has(keyHeader))
    throwInvalid(flag, `no ${keyHeader}, since the checker generates keys`)
  // A command that was copied from a browser has these. The transport sets its own.
  for (const name of ['content-length', 'accept-encoding', 'connection']) headers.delete(name)
  return Object.fromEntries(headers)
}

function readBodyTemplate(flag: string, argument: string | undefined, isJson: boolean) {
  if (argument === undefined) return undefined
  const template = argument.startsWith('@')
    ? parseOrThrow(flag, `a readable UTF-8 file at ${argument.slice(1)}`, () =>
        new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(argument.slice(1))),
      )
    : argument
  const expected = 'valid JSON. If the shell removes its quotes, pass @file'
  if (isJson) parseOrThrow(flag, expected, () => JSON.parse(expandTemplate(template)))
  return template
}

/** Returns the options in `args`, or `undefined` if they request the usage text. */
export function parseOptions(args: string[]): CheckOptions | undefined {
  const { values: flags, positionals } = parseFlags(args)
  if (flags.help) return undefined
  const [command, target, ...extraArguments] = positionals
  if (command !== 'check' || !target || extraArguments.length > 0) {
    throw new CheckerError(`Expected the command "check" and one URL.\n\n${USAGE}`)
  }

  /** Every URL that the checker requests comes from here, since redirects are never followed. */
  const parseTarget = (flag: string, text: string, base?: URL): URL => {
    const url = parseHttpUrl(flag, text, base)
    if (flags['allow-remote'] || isLoopbackUrl(url)) return url
    throw new CheckerError(
      `The host of ${flag}, ${url.hostname}, is not loopback, and the checks send real writes. Pass --allow-remote to permit it.`,
    )
  }
  const url = parseTarget('<url>', target)
  const parseOptionalTarget = (name: 'count-url' | 'resolve-url') =>
    flags[name] === undefined ? undefined : parseTarget(`--${name}`, flags[name], url)

  for (const [first, second] of [
    ['json', 'data'],
    ['count-url', 'count-command'],
  ] as const) {
    if (first in flags && second in flags)
      throwInvalid('flags', `--${first} or --${second}, not both`)
  }
  const method = (flags.method ?? 'POST').toUpperCase()
  if (!/^(POST|PATCH|PUT|DELETE)$/.test(method))
    throwInvalid('--method', 'POST, PATCH, PUT or DELETE')
  const format = flags.format ?? 'text'
  if (format !== 'text' && format !== 'json') throwInvalid('--format', 'text or json')
  const timeout = Number(flags.timeout ?? 30_000)
  if (!(timeout >= 1 && timeout <= MAX_TIMEOUT)) throwInvalid('--timeout', `1 to ${MAX_TIMEOUT} ms`)
  const keyHeader = flags['key-header'] ?? DEFAULT_KEY_HEADER
  parseOrThrow('--key-header', 'a header name', () => validateHeaderName(keyHeader))

  const isJson = flags.json !== undefined
  const bodyTemplate = readBodyTemplate(
    isJson ? '--json' : '--data',
    flags.json ?? flags.data,
    isJson,
  )
  const headers = parseHeaders('--header', flags.header ?? [], keyHeader)
  const otherUserLines = flags['other-user-header']
  const otherUserHeaders = otherUserLines && {
    ...headers,
    ...parseHeaders('--other-user-header', otherUserLines, keyHeader),
  }
  if (JSON.stringify(otherUserHeaders) === JSON.stringify(headers)) {
    throwInvalid('--other-user-header', 'a value that differs from --header')
  }
  return {
    url,
    method,
    bodyTemplate: bodyTemplate ?? '',
    changedBodyTemplate: readBodyTemplate('--changed-body', flags['changed-body'], isJson),
    contentType: bodyTemplate && `application/${isJson ? 'json' : 'x-www-form-urlencoded'}`,
    headers,
    otherUserHeaders,
    countUrl: parseOptionalTarget('count-url'),
    countCommand: flags['count-command'],
    resolveUrl: parseOptionalTarget('resolve-url'),
    scope: flags.scope,
    origin: flags.origin === undefined ? undefined : parseHttpUrl('--origin', flags.origin).origin,
    keyHeader,
    timeout,
    isJsonFormat: format === 'json',
  }
}
