//! Locks and threads.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ScopedJoinHandle};

use crate::error::{AtPath, Result};
use crate::os;

/// What processes take turns on. A lock is held for as long as the file that it gives stays open.
pub(crate) struct FileLock<'a> {
    file: File,
    path: &'a Path,
}

impl<'a> FileLock<'a> {
    /// On a file, which is made if need be.
    pub fn at(path: &'a Path) -> Result<Self> {
        Ok(Self { file: os::open_private(path).at(path)?, path })
    }

    /// On a folder that exists.
    pub fn on_folder(path: &'a Path) -> Result<Self> {
        Ok(Self { file: File::open(path).at(path)?, path })
    }

    /// Waits until nobody else has it, and calls `on_wait` first if somebody does.
    pub fn take(self, on_wait: impl FnOnce()) -> Result<File> {
        if self.file.try_lock().is_err() {
            on_wait();
            self.file.lock().at(self.path)?;
        }
        Ok(self.file)
    }

    /// Takes it, unless somebody else has it.
    pub fn try_take(self) -> Result<Option<File>> {
        match self.file.try_lock() {
            Ok(()) => Ok(Some(self.file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(self.path),
        }
    }

    /// Waits until all who have it are sharing it too.
    pub fn share(self) -> Result<File> {
        self.file.lock_shared().at(self.path).map(|()| self.file)
    }
}

/// Locks a mutex even if a thread panicked while it held it. The panic is reported where that
/// thread is joined, and whatever must be consistent is in a transaction, which it rolled back.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for a thread, and carries on its panic if it had one.
pub(crate) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// How many threads can run at once.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, std::num::NonZero::get));

    *CORES
}

/// How many threads are worth giving to one job. More would only wait for the one writer.
pub(crate) fn workers() -> usize {
    cores().min(8)
}

/// Does two things at once.
pub(crate) fn both<A: Send, B>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (a, b) = (scope.spawn(a), b());
        (join(a), b)
    })
}

/// Maps items in order, on up to `threads` threads. A few items start none, so a hook stays quick.
pub(crate) fn map<T: Send, U: Send>(
    threads: usize,
    mut items: Vec<T>,
    each: &(impl Fn(T) -> U + Sync),
) -> Vec<U> {
    const FEW: usize = 16;

    if threads < 2 || items.len() <= FEW {
        return items.into_iter().map(each).collect();
    }
    let (own, others) = (threads / 2, threads.div_ceil(2));
    let rest = items.split_off(items.len() * own / threads);
    let (rest, mut mapped) = both(|| map(others, rest, each), || map(own, items, each));
    mapped.extend(rest);
    mapped
}
