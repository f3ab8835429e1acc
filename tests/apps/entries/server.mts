// A Node project's view: Node's own types for fetch, and no DOM.

import { createClient } from 'steadfetch'

const api = createClient({ headers: new Headers() })
export const response: Response = await api.post('orders', { signal: AbortSignal.timeout(1000) })
// @ts-expect-error: a number is not headers
api.get('orders', { headers: 1 })
