import { createClient } from 'steadfetch'

export default defineNuxtPlugin(() => ({
  provide: { api: createClient({ baseUrl: useRuntimeConfig().public.apiUrl, idempotency: true }) },
}))
