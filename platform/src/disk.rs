use std::fmt::Debug;
use std::io;
use std::ops::Range;
use std::path::Path;

use crate::Timestamp;

/// A file system. Nothing survives a power loss until it is synced: a file's bytes by
/// [`File::sync`], and its name, or the removal of its name, by [`Disk::sync_dir`].
pub trait Disk: Debug + Send + Sync {
    /// Makes an empty file, and fails if the name is taken.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>>;
    /// Opens a file for reading.
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>>;
    /// Cuts a file to `size`, and syncs what is left.
    fn truncate(&self, path: &Path, size: u64) -> io::Result<()>;
    fn info(&self, path: &Path) -> io::Result<FileInfo>;
    /// Moves a file, replacing any at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Gives a file a second name, and fails if that name is taken.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// The names in a folder, in no particular order.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;
    fn sync_dir(&self, path: &Path) -> io::Result<()>;
    fn available(&self, dir: &Path) -> io::Result<Available>;
    /// Takes an exclusive lock, or fails with [`io::ErrorKind::WouldBlock`].
    fn lock(&self, path: &Path) -> io::Result<DiskLock>;

    /// Makes a folder and its missing parents, durably.
    fn ensure_dir(&self, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent() else { return Ok(()) };
        let parent = if parent.as_os_str().is_empty() { Path::new(".") } else { parent };
        match self.info(path) {
            Ok(info) if info.is_dir => {}
            Ok(_) => return Err(io::ErrorKind::NotADirectory.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.ensure_dir(parent)?;
                match self.create_dir(path) {
                    Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                        return Err(error);
                    }
                    _ => {}
                }
            }
            Err(error) => return Err(error),
        }
        // The parent is synced even if the folder was there, because whoever made it may have died
        // before this step. A parent that we may not read is not one in which we made anything.
        match self.sync_dir(parent) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            result => result,
        }
    }
}

/// An open file. Files only grow at their end.
pub trait File: Debug + Send + Sync {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
    /// Reads exactly `length` bytes.
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>>;
    fn info(&self) -> io::Result<FileInfo>;
    /// Hints that these bytes, which are synced, will hardly be read, and need not stay in memory.
    fn release_cache(&self, _bytes: Range<u64>) {}
}

#[derive(Clone, Copy, Debug)]
pub struct FileInfo {
    pub is_dir: bool,
    pub size: u64,
    pub modified: Timestamp,
}

/// How many more bytes fit on a device.
#[derive(Clone, Copy, Debug)]
pub struct Available {
    /// Folders with the same number share their free space.
    pub device: u64,
    pub bytes: u64,
}

/// Holds a lock until it is dropped, or its process ends.
pub type DiskLock = Box<dyn Debug + Send + Sync>;

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use super::*;
    use crate::{FakeDisk, OsDisk};

    fn keeps_the_contract(disk: &dyn Disk, root: &Path) {
        let dir = root.join("a/b");
        disk.ensure_dir(&dir).unwrap();
        disk.ensure_dir(&dir).unwrap();
        let one = dir.join("one");
        let two = dir.join("two");
        let three = dir.join("three");

        let mut file = disk.create(&one).unwrap();
        file.append(b"hello ").unwrap();
        file.append(b"world").unwrap();
        file.sync().unwrap();
        assert_eq!(disk.create(&one).unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert_eq!(disk.ensure_dir(&one).unwrap_err().kind(), ErrorKind::NotADirectory);
        assert_eq!(disk.open(&one).unwrap().read_at(6, 5).unwrap(), b"world");
        assert_eq!(file.read_at(7, 5).unwrap_err().kind(), ErrorKind::UnexpectedEof);

        disk.link(&one, &two).unwrap();
        assert_eq!(disk.link(&one, &two).unwrap_err().kind(), ErrorKind::AlreadyExists);
        disk.truncate(&two, 5).unwrap();
        file.append(b"!").unwrap();
        assert_eq!(disk.open(&one).unwrap().read_at(0, 6).unwrap(), b"hello!");
        assert!(disk.available(&dir).unwrap().bytes > 0);
        disk.rename(&one, &three).unwrap();
        disk.remove(&two).unwrap();
        assert_eq!(disk.list(&dir).unwrap(), ["three"]);
        assert_eq!(disk.open(&two).unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(disk.create(&root.join("no/file")).unwrap_err().kind(), ErrorKind::NotFound);

        let lock = disk.lock(&root.join("lock")).unwrap();
        assert_eq!(disk.lock(&root.join("lock")).unwrap_err().kind(), ErrorKind::WouldBlock);
        drop(lock);
        disk.lock(&root.join("lock")).unwrap();
    }

    #[test]
    fn the_real_disk_keeps_the_contract() {
        keeps_the_contract(&OsDisk, tempfile::tempdir().unwrap().path());
    }

    #[test]
    fn the_fake_disk_keeps_the_contract() {
        keeps_the_contract(&FakeDisk::default(), Path::new("/"));
    }
}
