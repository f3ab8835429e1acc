import { createLogger } from 'steadfetch'
import { createRequester as createPlain } from './client.js'

/** Formats each line and discards it, so the console's own cost is not measured. */
export const createRequester = () =>
  createPlain({ onEvent: createLogger({ log: (line) => line.length }) })
