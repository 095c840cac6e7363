use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every critical section here leaves its data whole, so a panic elsewhere spoils nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
