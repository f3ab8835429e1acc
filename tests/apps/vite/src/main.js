import { placeOrder } from './order.js'

const output = document.querySelector('output')

if (location.hash === '#worker') {
  const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' })
  worker.onmessage = ({ data }) => output.append(data)
} else {
  output.append(await placeOrder().catch(String))
}
