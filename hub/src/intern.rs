//! Shares values that most clusters of a fleet have alike.

use std::{
    collections::HashSet,
    hash::Hash,
    sync::{Arc, Mutex},
};

use crate::lock;

const FIRST_SWEEP: usize = 1024;

pub struct Interner<T: ?Sized>(Mutex<(HashSet<Arc<T>>, usize)>);

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(Mutex::new((HashSet::new(), FIRST_SWEEP)))
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    pub fn share(&self, value: Arc<T>) -> Arc<T> {
        let (known, sweep_at) = &mut *lock(&self.0);
        if let Some(shared) = known.get(&value) {
            return shared.clone();
        }
        if known.len() >= *sweep_at {
            known.retain(|value| Arc::strong_count(value) > 1);
            *sweep_at = FIRST_SWEEP.max(known.len() * 2);
        }
        known.insert(value.clone());
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_in_use_are_shared_and_the_rest_let_go() {
        let interner = Interner::default();
        let kept = interner.share(Arc::new(0));
        (1..100_000).for_each(|number| drop(interner.share(Arc::new(number))));
        assert!(Arc::ptr_eq(&kept, &interner.share(Arc::new(0))));
        assert!(lock(&interner.0).0.len() <= FIRST_SWEEP);
    }
}
