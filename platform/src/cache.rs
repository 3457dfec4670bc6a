use std::collections::BTreeMap;
use std::ops::RangeBounds;

use parking_lot::Mutex;

use crate::{MemoryPool, Reservation};

/// What an item costs beyond its own bytes.
const BOOKKEEPING_BYTES: usize = 160;

/// An ordered map that drops its least recently used items to stay within a memory pool.
#[derive(Debug)]
pub struct Cache<K, V> {
    pool: MemoryPool,
    state: Mutex<State<K, V>>,
}

#[derive(Debug)]
struct State<K, V> {
    items: BTreeMap<K, Item<V>>,
    by_last_use: BTreeMap<u64, K>,
    uses: u64,
}

#[derive(Debug)]
struct Item<V> {
    value: V,
    last_use: u64,
    _memory: Reservation,
}

impl<K: Ord + Clone, V: Clone> Cache<K, V> {
    pub fn new(pool: MemoryPool) -> Self {
        let state = State { items: BTreeMap::new(), by_last_use: BTreeMap::new(), uses: 0 };
        Self { pool, state: Mutex::new(state) }
    }

    pub fn capacity(&self) -> usize {
        self.pool.capacity()
    }

    /// Keeps `value`, which takes `bytes` of memory, unless it is larger than the whole pool.
    pub fn insert(&self, key: K, value: V, bytes: usize) {
        let bytes = bytes + BOOKKEEPING_BYTES;
        let state = &mut *self.state.lock();
        if let Some(replaced) = state.items.remove(&key) {
            state.by_last_use.remove(&replaced.last_use);
        }
        if bytes > self.pool.capacity() {
            return;
        }
        let memory = loop {
            if let Some(memory) = self.pool.try_reserve(bytes) {
                break memory;
            }
            let Some((_, oldest)) = state.by_last_use.pop_first() else { return };
            state.items.remove(&oldest);
        };
        state.uses += 1;
        state.by_last_use.insert(state.uses, key.clone());
        state.items.insert(key, Item { value, last_use: state.uses, _memory: memory });
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.last_in(key..=key)
    }

    /// The value of the greatest key in `range`.
    pub fn last_in(&self, range: impl RangeBounds<K>) -> Option<V> {
        let state = &mut *self.state.lock();
        let (_, item) = state.items.range_mut(range).next_back()?;
        state.uses += 1;
        if let Some(key) = state.by_last_use.remove(&item.last_use) {
            state.by_last_use.insert(state.uses, key);
        }
        item.last_use = state.uses;
        Some(item.value.clone())
    }

    pub fn remove_range(&self, range: impl RangeBounds<K>) {
        let state = &mut *self.state.lock();
        for (_, item) in state.items.extract_if(range, |_, _| true) {
            state.by_last_use.remove(&item.last_use);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache_of_three() -> Cache<u32, char> {
        let cache = Cache::new(MemoryPool::new(3 * (BOOKKEEPING_BYTES + 10)));
        for (key, value) in [(10, 'a'), (20, 'b'), (30, 'c')] {
            cache.insert(key, value, 10);
        }
        cache
    }

    #[test]
    fn the_least_recently_used_item_goes_first() {
        let cache = cache_of_three();
        assert_eq!(cache.last_in(..=19), Some('a'));
        cache.insert(40, 'd', 10);
        assert_eq!(
            [10, 20, 30, 40].map(|key| cache.get(&key)),
            [Some('a'), None, Some('c'), Some('d')]
        );
    }

    #[test]
    fn an_oversized_item_evicts_nothing() {
        let cache = cache_of_three();
        cache.insert(40, 'd', 1 << 20);
        assert_eq!([10, 40].map(|key| cache.get(&key)), [Some('a'), None]);
    }

    #[test]
    fn removed_items_give_their_memory_back() {
        let cache = cache_of_three();
        cache.remove_range(20..);
        cache.insert(40, 'd', BOOKKEEPING_BYTES + 20);
        assert_eq!([10, 20, 40].map(|key| cache.get(&key)), [Some('a'), None, Some('d')]);
    }
}
