/** As `CAPACITY` in src/endpoint/recent_map.rs. */
const MAX_ENTRY_COUNT = 1000

/** Sets an entry, and evicts the one that was set least recently if `map` is then too large. */
export function setRecentEntry<K, V>(map: Map<K, V>, key: K, value: V): void {
  map.delete(key)
  map.set(key, value)
  if (map.size > MAX_ENTRY_COUNT) map.delete(map.keys().next().value as K)
}
