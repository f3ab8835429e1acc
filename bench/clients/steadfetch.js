import { createClient } from 'steadfetch'

/** Returns a client with default options, for a server with idempotency support. */
export const createApi = (options) => createClient({ idempotency: true, ...options })

export const sendRequest = (http, url, options) => http(url, options).json()

/** Disables the repeat window, so that runs can start back to back. */
export const NO_REPEAT_WINDOW = { repeatWindow: 0 }
