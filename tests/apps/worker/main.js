const worker = new Worker('worker.js', { type: 'module' })

worker.onmessage = ({ data }) => document.querySelector('output').append(data)
worker.postMessage(location.hash.slice(1))
