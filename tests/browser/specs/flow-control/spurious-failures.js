// The breaker and the retry budget do not fail calls that can succeed.

import {
  assertEqual,
  assertInRange,
  assertOk,
  createArray,
  createVirtualTimeClient,
  test,
} from '../../harness.js'

export const runsInNode = true

/** Returns true if `call` resolves with a successful response. */
const isSuccessful = (call) =>
  call.then(
    ({ ok }) => ok,
    () => false,
  )

/** A client whose stubbed server responds with `getStatus(url, init)`. */
function createStubbedClient(getStatus) {
  const fetch = async (url, init) => new Response(null, { status: getStatus(`${url}`, init) })
  return createVirtualTimeClient({ fetch })
}

for (const method of ['get', 'fetch']) {
  test(`api.${method}: one failing URL is throttled, and delays no other on its route`, async (t) => {
    const { url: baseUrl } = await t.addRoute()
    let failureCount = 0
    const { api, clock } = createStubbedClient((url) =>
      url.endsWith('/666') && ++failureCount ? 503 : 200,
    )
    for (let round = 0; round < 15; round++) {
      await Promise.allSettled(createArray(5, () => api[method](`${baseUrl}/users/666`)))
      const startTime = clock.now()
      assertOk(await isSuccessful(api[method](`${baseUrl}/users/${round}`)))
      assertEqual(clock.now(), startTime)
    }
    assertInRange(failureCount, 15, 35, 'Requests for 75 calls')
  })

  test(`api.${method}: one failing query delays no other on a shared URL`, async (t) => {
    const { url: baseUrl } = await t.addRoute()
    const { api, clock } = createStubbedClient((_, { body }) => (body === 'report' ? 504 : 200))
    const sendRequest = api[method === 'get' ? 'post' : method]
    const sendQuery = (body) =>
      sendRequest(`${baseUrl}/graphql`, { method: 'POST', body, safe: true })
    for (let round = 0; round < 5; round++) {
      await Promise.allSettled(createArray(3, () => sendQuery('report')))
      const startTime = clock.now()
      assertOk(await isSuccessful(sendQuery('viewer')))
      assertEqual(clock.now(), startTime)
    }
  })

  for (const status of [503, 522]) {
    test(`api.${method}: a call that starts after an outage of ${status} succeeds`, async (t) => {
      const { url: baseUrl } = await t.addRoute()
      let isDown = true
      const { api, client, clock } = createStubbedClient(() => (isDown ? status : 200))
      const sendBatch = () =>
        Promise.all(createArray(10, (id) => isSuccessful(api[method](`${baseUrl}/users/${id}`))))
      while (clock.now() < 20_000) assertOk(!(await sendBatch()).includes(true))
      assertEqual(client.stats()[0].breaker, 'open')
      isDown = false
      const startTime = clock.now()
      assertOk(!(await sendBatch()).includes(false))
      assertInRange(clock.now() - startTime, 0, 1600)
    })
  }

  test(`api.${method}: retries continue while they succeed`, async (t) => {
    const { url: baseUrl } = await t.addRoute()
    const seenUrls = new Set()
    const { api } = createStubbedClient((url) =>
      seenUrls.has(url) ? 200 : seenUrls.add(url) && 500,
    )
    const calls = createArray(60, (id) => isSuccessful(api[method](`${baseUrl}/users/${id}`)))
    assertOk(!(await Promise.all(calls)).includes(false))
  })
}
