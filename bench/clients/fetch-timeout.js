import { createRequester as createFetchClient } from './fetch.js'
import { withTimeout } from './shared.js'

export const createRequester = () => withTimeout(createFetchClient())
