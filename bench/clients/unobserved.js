// The plain client, in a bundle whose other clients use the logger and tracing.

import { createRequester as createPlain } from './client.js'
import { createRequester as createLogged } from './logger.js'
import { createRequester as createTraced } from './otel.js'

export function createRequester() {
  createLogged()
  createTraced()
  return createPlain()
}
