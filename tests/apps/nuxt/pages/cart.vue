<script setup>
const { $api } = useNuxtApp()
const { data } = await useAsyncData('cart', () => $api.get('cart').json())
</script>

<template>
  <p>{{ data.items }} items</p>
</template>
