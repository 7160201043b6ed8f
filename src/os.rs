//! Everything that only works on Unix. A port to another system replaces this module.

#[cfg(not(unix))]
compile_error!("vault runs only on Unix so far: src/os.rs is what needs porting");

mod pinned;

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use tempfile::NamedTempFile;
use tokio::net::UnixListener;
pub(crate) use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};

use crate::model::Time;
pub(crate) use pinned::{FileState, PinnedFile, open_files};

/// Where each client looks for an administrator's settings.
pub(crate) const MANAGED_CODEX: &str = "/etc/codex/requirements.toml";
pub(crate) const MANAGED_CLAUDE: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// Makes a folder and those above it. Any that are new only their owner can enter.
pub(crate) fn create_folders(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes a folder that only its owner can enter. An existing one must be private or empty.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    create_folders(path)?;
    if fs::metadata(path)?.permissions().mode() & 0o077 == 0 {
        return Ok(());
    }
    if fs::read_dir(path)?.next().is_some() {
        return Err(io::Error::other("the folder holds other files and is open to other users"));
    }
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// Opens a file that only its owner can read, making it if need be.
///
/// Never use this on a database that SQLite may have open: closing the handle would drop every
/// lock that this process holds on the file.
pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

/// Writes a private file whole or not at all, and fails if it exists.
pub(crate) fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = PendingFile::beside(path)?;
    file.write_all(bytes)?;
    file.create(path)
}

/// Writes a private file whole or not at all, in place of any other.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = PendingFile::beside(path)?;
    file.write_all(bytes)?;
    file.replace(path)
}

/// Gives a file another name on the same disk, durably.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    File::open(folder_of(to))?.sync_all()
}

/// The same, and fails if the name is taken.
pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    // Not every file system that takes backups can do both in one step.
    if to.symlink_metadata().is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    rename(from, to)
}

/// Removes a file for good, if there is one.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.and_then(|()| File::open(folder_of(path))?.sync_all()),
    }
}

/// A private file that disappears unless it is given its name.
pub(crate) struct PendingFile(NamedTempFile);

impl PendingFile {
    pub(crate) fn beside(path: &Path) -> io::Result<Self> {
        NamedTempFile::new_in(folder_of(path)).map(Self)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn create(self, path: &Path) -> io::Result<()> {
        self.0.as_file().sync_all()?;
        self.0.persist_noclobber(path)?;
        File::open(folder_of(path))?.sync_all()
    }

    pub(crate) fn replace(self, path: &Path) -> io::Result<()> {
        self.0.as_file().sync_all()?;
        self.0.persist(path)?;
        File::open(folder_of(path))?.sync_all()
    }
}

impl Write for PendingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Keeps keys out of core dumps and, on Linux, away from the same user's debuggers.
pub(crate) fn shield_memory() -> io::Result<()> {
    use rustix::process::{self, Resource, Rlimit};

    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    #[cfg(target_os = "linux")]
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable)?;
    Ok(())
}

/// Whether standard input is a terminal that another job has.
pub(crate) fn is_background_job() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != rustix::process::getpgrp())
}

/// The account that this process runs as, for the trail.
pub(crate) fn account() -> u32 {
    rustix::process::getuid().as_raw()
}

/// Where this user's tokens and notes are kept.
pub(crate) fn state_folder() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::cache_dir)?.join("audit-vault"))
}

/// Makes a file's time the present, and the file too if need be.
pub(crate) fn touch(path: &Path) -> io::Result<()> {
    open_private(path)?.set_modified(SystemTime::now())
}

pub(crate) fn modified(path: &Path) -> Option<Time> {
    Some(fs::metadata(path).ok()?.modified().ok()?.into())
}

/// Keeps a child out of our process group, which a hook's host kills when it is done with us.
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Tells a file from another that later takes its name.
pub(crate) fn file_identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Resolves on an interrupt or a request to terminate. Listens from the moment that it is made.
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// A listening Unix socket, whose file goes when it does.
pub(crate) struct SocketFile {
    listener: UnixListener,
    path: PathBuf,
}

impl SocketFile {
    /// Like a loopback port, it is open to every account that can reach its folder.
    pub(crate) fn bind(path: &Path) -> io::Result<Self> {
        let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
        let refuses = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
        if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(refuses) {
            fs::remove_file(path)?;
        }
        let socket = Self { listener: UnixListener::bind(path)?, path: path.to_owned() };
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        Ok(socket)
    }

    /// The next connection, and the account that made it.
    pub(crate) async fn accept(&self) -> io::Result<(UnixStream, u32)> {
        let (stream, _) = self.listener.accept().await?;
        let uid = stream.peer_cred()?.uid();
        Ok((stream, uid))
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
