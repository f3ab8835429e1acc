import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base'
import { instrumentClient } from 'steadfetch/otel'
import { createApi, sendRequest } from './steadfetch.js'

/** Records every span with the real SDK, and exports none. */
export function createRequester() {
  const api = instrumentClient(createApi(), {
    tracer: new BasicTracerProvider().getTracer('bench'),
  })
  return (url, call) => sendRequest(api, url, call)
}
