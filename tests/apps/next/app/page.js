'use client'

import { useEffect, useState } from 'react'
import { useOperation } from 'steadfetch/react'
import { api, placeOrder } from './api.js'

export default function Checkout() {
  const pay = useOperation(api, placeOrder, { name: 'checkout', once: true })
  const [hydrated, setHydrated] = useState(false)
  useEffect(() => setHydrated(true), [])

  return (
    <main data-status={pay.status}>
      <button type="button" data-ready={hydrated} onClick={() => pay.run('book')}>
        Pay
      </button>
      <output>{pay.data ?? pay.error?.message}</output>
    </main>
  )
}
