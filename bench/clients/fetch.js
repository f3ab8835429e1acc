import { adaptFetch, createKeyHeader } from './shared.js'

export const createRequester = () => adaptFetch((url, init) => fetch(url, init), createKeyHeader)
