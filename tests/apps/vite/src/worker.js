import { placeOrder } from './order.js'

placeOrder().catch(String).then(postMessage)
