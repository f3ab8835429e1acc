// One shop, served as REST, tRPC and GraphQL.

import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { fetchRequestHandler } from '@trpc/server/adapters/fetch'
import { build } from 'esbuild'
import { createJsonResponse, startBackend } from './backend.mjs'
import { ROOT_DIRECTORY } from './manual.mjs'

const routerPath = join(ROOT_DIRECTORY, 'build/recipes-router.mjs')
await build({
  entryPoints: [join(ROOT_DIRECTORY, 'tests/recipes/fixtures/router.ts')],
  outfile: routerPath,
})
const { appRouter } = await import(pathToFileURL(routerPath))

/** Returns a backend with `orders`, its effects. While `isOutOfStock`, an order gets a 409. */
export async function startShop(t) {
  const orders = []
  function placeOrder(input) {
    if (!shop.isOutOfStock) return { id: `order-${orders.push(input)}` }
  }

  const shop = await startBackend(t, async (request) => {
    const { pathname } = new URL(request.url)
    if (pathname.startsWith('/api/trpc/')) {
      const createContext = () => ({ placeOrder })
      return fetchRequestHandler({
        endpoint: '/api/trpc',
        req: request,
        router: appRouter,
        createContext,
      })
    }
    if (pathname === '/api/history') return createJsonResponse(shop.historyStatus ?? 200, orders)
    if (!['/api/orders', '/api/graphql'].includes(pathname)) return createJsonResponse(404, {})
    const input = await request.json()
    if (input.query?.startsWith('{'))
      return createJsonResponse(200, { data: { count: orders.length } })
    const order = placeOrder(input)
    if (!order) return createJsonResponse(409, { message: 'Out of stock' })
    return input.query ? createJsonResponse(200, { data: order }) : createJsonResponse(201, order)
  })
  return Object.assign(shop, {
    orders,
    getWrites: () => shop.requests.filter(({ method }) => method === 'POST'),
  })
}
