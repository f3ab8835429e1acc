<script setup>
import { useOperation } from 'steadfetch/vue'

const { status, data, error, run } = useOperation(
  useNuxtApp().$api,
  (http, item) => http.post('orders', { json: { item } }).text(),
  { name: 'checkout', once: true },
)
const hydrated = ref(false)
onMounted(() => {
  hydrated.value = true
})
</script>

<template>
  <main :data-status="status">
    <button type="button" :data-ready="hydrated" @click="run('book')">Pay</button>
    <output>{{ data ?? error?.message }}</output>
  </main>
</template>
