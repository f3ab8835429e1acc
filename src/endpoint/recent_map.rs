//! A map that keeps only its most recently used entries: an LRU cache with constant-time access.

#![allow(
    clippy::indexing_slicing,
    reason = "every index is a remainder of a length, or that of an entry, and none is removed"
)]

/// More than a page has in use at once, and little for a server to hold.
pub const CAPACITY: usize = 1000;

const BUCKET_COUNT: usize = 128;

/// Ends a bucket's chain. It exceeds [`CAPACITY`], so it is the index of no node.
const NO_INDEX: usize = usize::MAX;

/// Values by key. Each key is a hash.
#[derive(Debug, Default)]
pub struct RecentMap<V> {
    keys: RecentKeys,
    values: Vec<V>,
}

impl<V: Default> RecentMap<V> {
    /// The value for `key`, which is created if it is absent and becomes the most recent entry.
    pub fn touch_entry(&mut self, key: u64) -> &mut V {
        let (index, is_new) = self.keys.touch_key(key);
        if is_new {
            let value = V::default();
            match self.values.get_mut(index) {
                Some(evicted) => *evicted = value,
                None => self.values.push(value),
            }
        }
        &mut self.values[index]
    }
}

/// A key, linked into its bucket's chain and into a circular list in order of use.
#[derive(Debug)]
struct Node {
    key: u64,
    next_in_bucket: usize,
    older: usize,
    newer: usize,
}

/// Assigns each key an index. It is not generic, so the module has one copy of its code.
#[derive(Debug)]
struct RecentKeys {
    nodes: Vec<Node>,
    /// The least recently used node. Its `older` link leads to the most recently used one.
    oldest: usize,
    /// The first node of each chain.
    buckets: [usize; BUCKET_COUNT],
}

impl Default for RecentKeys {
    fn default() -> Self {
        Self { nodes: Vec::new(), oldest: 0, buckets: [NO_INDEX; BUCKET_COUNT] }
    }
}

impl RecentKeys {
    /// Makes `key` the most recently used. Returns its index, and whether it was absent.
    fn touch_key(&mut self, key: u64) -> (usize, bool) {
        let mut index = *self.find_link(key);
        let is_new = index == NO_INDEX;
        if is_new {
            index = self.allocate_node();
            let node = self.get_node(index);
            (node.key, node.next_in_bucket) = (key, NO_INDEX);
            *self.find_link(key) = index;
        }
        let Node { older, newer, .. } = *self.get_node(index);
        if index == self.oldest {
            self.oldest = newer;
        } else {
            self.link_nodes(older, newer);
            let newest = self.get_node(self.oldest).older;
            self.link_nodes(newest, index);
            self.link_nodes(index, self.oldest);
        }
        (index, is_new)
    }

    /// The index of a node that is in no chain: a new one or, at [`CAPACITY`], the oldest.
    fn allocate_node(&mut self) -> usize {
        if self.nodes.len() < CAPACITY {
            let index = self.nodes.len();
            self.nodes.push(Node { key: 0, next_in_bucket: NO_INDEX, older: index, newer: index });
            return index;
        }
        let Node { key, next_in_bucket, .. } = *self.get_node(self.oldest);
        *self.find_link(key) = next_in_bucket;
        self.oldest
    }

    /// The link that leads to the node of `key` or, if there is none, that ends its bucket's chain.
    fn find_link(&mut self, key: u64) -> &mut usize {
        // Fibonacci hashing: the top bits of the product depend on every bit of `key`.
        let bucket = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as usize % BUCKET_COUNT;
        let (mut previous, mut index) = (NO_INDEX, self.buckets[bucket]);
        while let Some(node) = self.nodes.get(index).filter(|node| node.key != key) {
            (previous, index) = (index, node.next_in_bucket);
        }
        match self.nodes.get_mut(previous) {
            Some(node) => &mut node.next_in_bucket,
            None => &mut self.buckets[bucket],
        }
    }

    fn link_nodes(&mut self, older: usize, newer: usize) {
        self.get_node(older).newer = newer;
        self.get_node(newer).older = older;
    }

    fn get_node(&mut self, index: usize) -> &mut Node {
        &mut self.nodes[index]
    }
}

#[cfg(test)]
mod tests {
    use super::{CAPACITY, RecentMap};

    #[test]
    fn a_map_matches_a_list_in_order_of_use() {
        let mut map = RecentMap::<u32>::default();
        let mut expected_entries: Vec<(u64, u32)> = Vec::new();
        let mut random = 1_u64;
        for key_count in [1, 2, 3, 1500, 1001, 5000] {
            for _ in 0..10_000 {
                random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let key = (((random >> 33) % key_count) as f64).to_bits();
                let index = expected_entries.iter().position(|&(other, _)| other == key);
                let expected_count = index.map_or(0, |index| expected_entries.remove(index).1);
                if expected_entries.len() == CAPACITY {
                    expected_entries.remove(0);
                }
                expected_entries.push((key, expected_count + 1));

                let use_count = map.touch_entry(key);
                assert_eq!(*use_count, expected_count);
                *use_count += 1;
            }
        }
    }
}
