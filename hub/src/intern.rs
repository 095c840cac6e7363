//! Keeps one copy of each value that many clusters of a fleet have alike.

use std::{
    collections::HashMap,
    fmt,
    hash::{BuildHasher, Hash, RandomState},
    ops::Deref,
    sync::{Arc, LazyLock, Mutex},
};

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use vitals_common::{
    judge::{Judgement, Notes},
    verdict::ResourceId,
    versions::Running,
};

use crate::sync::lock;

/// Each is locked and swept by itself, so that no sweep takes long.
const SHARDS: usize = 32;
const FIRST_SWEEP: usize = 64;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Interned<T: ?Sized>(Arc<T>);

pub trait Internable: Eq + Hash + 'static {
    fn pool() -> &'static Pool<Self>;
}

pub struct Pool<T: ?Sized> {
    hasher: RandomState,
    shards: [Mutex<Shard<T>>; SHARDS],
}

struct Shard<T: ?Sized> {
    by_hash: HashMap<u64, Arc<T>>,
    sweep_at: usize,
}

macro_rules! internable {
    ($($kind:ty),*) => {$(
        impl Internable for $kind {
            fn pool() -> &'static Pool<Self> {
                static POOL: LazyLock<Pool<$kind>> = LazyLock::new(Pool::new);
                &POOL
            }
        }
    )*};
}
internable!(str, Vec<String>, Vec<Running>, Notes, ResourceId, Judgement);

impl<T: ?Sized + Eq + Hash> Pool<T> {
    fn new() -> Self {
        let shard = |_| {
            Mutex::new(Shard {
                by_hash: HashMap::new(),
                sweep_at: FIRST_SWEEP,
            })
        };
        Self {
            hasher: RandomState::new(),
            shards: std::array::from_fn(shard),
        }
    }

    fn intern<V: std::borrow::Borrow<T> + Into<Arc<T>>>(&self, value: V) -> Arc<T> {
        let hash = self.hasher.hash_one(value.borrow());
        let shard = &mut *lock(&self.shards[hash as usize % SHARDS]);
        if let Some(known) = shard.by_hash.get(&hash)
            && **known == *value.borrow()
        {
            return known.clone();
        }
        if shard.by_hash.len() >= shard.sweep_at {
            (shard.by_hash).retain(|_, value| Arc::strong_count(value) > 1);
            shard.sweep_at = FIRST_SWEEP.max(shard.by_hash.len() * 3 / 2);
        }
        let value: Arc<T> = value.into();
        shard.by_hash.insert(hash, value.clone());
        value
    }
}

impl<T: Internable> Interned<T> {
    pub fn new(value: T) -> Self {
        Self(T::pool().intern(value))
    }

    /// Saves the search where `value` is likely to equal `known`.
    pub fn or_known(value: T, known: Option<&Self>) -> Self {
        let same = known.filter(|known| *known.0 == value);
        same.cloned().unwrap_or_else(|| Self::new(value))
    }
}

impl From<&str> for Interned<str> {
    fn from(text: &str) -> Self {
        Self(str::pool().intern(text))
    }
}

impl<T: ?Sized> Clone for Interned<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl fmt::Display for Interned<str> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: ?Sized> Deref for Interned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Internable + DeserializeOwned> Deserialize<'de> for Interned<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::deserialize(from).map(Self::new)
    }
}

impl<'de> Deserialize<'de> for Interned<str> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from).map(|text| text.as_str().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_in_use_are_shared_and_the_rest_let_go() {
        let pool = Pool::<u32>::new();
        let kept = pool.intern(0);
        (1..100_000).for_each(|number| drop(pool.intern(number)));
        assert!(Arc::ptr_eq(&kept, &pool.intern(0)));
        let sizes = pool.shards.iter().map(|shard| lock(shard).by_hash.len());
        assert!(sizes.max() <= Some(FIRST_SWEEP));
    }
}
