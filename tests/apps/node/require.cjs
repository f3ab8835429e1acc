const { createClient } = require(process.argv[2])

createClient({ baseUrl: process.env.API_URL, idempotency: true })
  .post('orders', { json: { item: 'book' } })
  .text()
  .then(console.log)
