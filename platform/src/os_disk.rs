use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use crate::descriptors::open_patiently;
use crate::{Available, Disk, DiskLock, File, FileInfo};

/// The operating system's file system.
#[derive(Debug)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let file = open_patiently(|| {
            fs::File::options().read(true).append(true).create_new(true).open(path)
        })?;
        Ok(Box::new(OsFile(file)))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(OsFile(open_patiently(|| fs::File::open(path))?)))
    }

    fn truncate(&self, path: &Path, size: u64) -> io::Result<()> {
        let file = open_patiently(|| fs::File::options().write(true).open(path))?;
        file.set_len(size)?;
        file.sync_all()
    }

    fn info(&self, path: &Path) -> io::Result<FileInfo> {
        describe(&fs::metadata(path)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        // A name that is not UTF-8 is none of Lakebed's.
        open_patiently(|| fs::read_dir(path))?
            .filter_map(|entry| entry.map(|entry| entry.file_name().into_string().ok()).transpose())
            .collect()
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        open_patiently(|| fs::File::open(path))?.sync_all()
    }

    fn available(&self, dir: &Path) -> io::Result<Available> {
        let device = fs::metadata(dir)?.dev();
        let room = rustix::fs::statvfs(dir)?;
        Ok(Available { device, bytes: room.f_bavail.saturating_mul(room.f_frsize) })
    }

    fn lock(&self, path: &Path) -> io::Result<DiskLock> {
        let file = open_patiently(|| fs::File::options().create(true).append(true).open(path))?;
        file.try_lock()?;
        Ok(Box::new(file))
    }
}

#[derive(Debug)]
struct OsFile(fs::File);

impl File for OsFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.0.sync_data()
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn info(&self) -> io::Result<FileInfo> {
        describe(&self.0.metadata()?)
    }

    #[cfg(target_os = "linux")]
    fn release_cache(&self, bytes: std::ops::Range<u64>) {
        if let Some(length) = std::num::NonZero::new(bytes.end.saturating_sub(bytes.start)) {
            rustix::fs::fadvise(&self.0, bytes.start, Some(length), rustix::fs::Advice::DontNeed)
                .ok();
        }
    }
}

fn describe(metadata: &fs::Metadata) -> io::Result<FileInfo> {
    let modified = metadata.modified()?.into();
    Ok(FileInfo { is_dir: metadata.is_dir(), size: metadata.len(), modified })
}
