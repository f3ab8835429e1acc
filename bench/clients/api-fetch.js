import { adaptFetch } from './shared.js'
import { createApi } from './steadfetch.js'

export const createRequester = () => adaptFetch(createApi().fetch, () => ({}))
