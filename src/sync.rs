//! Locks and threads.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::ScopedJoinHandle;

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
    std::thread::available_parallelism().map_or(1, std::num::NonZero::get)
}
