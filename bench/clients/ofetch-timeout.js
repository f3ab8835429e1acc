// ofetch ignores its `timeout` on a call that has a signal, so a user who needs both adds this.
import { createRequester as createOfetchClient } from './ofetch.js'
import { withTimeout } from './shared.js'

export const createRequester = () => withTimeout(createOfetchClient())
