// Short timeouts keep the soak fast. If a slow machine exceeds one, that is one more fault.
export const attemptTimeout = 1500
export const totalTimeout = 10_000

export const customerId = 'customer'

/** Marks each send, so that the proxy can distinguish it from a copy that the browser made. */
export const markSend = (headers) => headers.set('x-send', crypto.randomUUID())
