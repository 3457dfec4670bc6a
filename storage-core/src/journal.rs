//! A write-ahead log of groups, each written with one call and synced before the next begins.
//!
//! So a crash can tear only the last group of the last file, and nobody was answered for that one.
//! A bad group with a good one anywhere after it is damage, and is reported.
//!
//! | bytes | a group |
//! |---|---|
//! | 4 | the body's length |
//! | 4 | CRC32C of the body |
//! | 4 | CRC32C of the file's number, the group's offset, and the 8 bytes above |
//! | the rest | the body |

use std::path::Path;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use lakebed_platform::{Disk, File};

use crate::encoding::{FILE_HEADER_BYTES, NumberedFiles};
use crate::error::{AtPath, Error, Result};

const GROUP_HEADER_BYTES: usize = 12;

/// The most that one caller may write at once. A group's length must fit 32 bits.
pub(crate) const MAX_WRITE_BYTES: usize = 1 << 30;

/// Only a start reads the journal. So its pages are given back in steps of this size, and the next
/// groups get those same pages, and push nothing else out of the page cache.
const RELEASED_BYTES: u64 = 2 << 20;

/// A group stops taking further writes at this size.
pub(crate) const GROUP_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JournalPosition {
    pub(crate) file: u64,
    pub(crate) offset: u64,
}

#[derive(Debug)]
pub(crate) struct Journal {
    disk: Arc<dyn Disk>,
    files: NumberedFiles,
    pub(crate) max_file_bytes: u64,
    file: Box<dyn File>,
    end: JournalPosition,
}

pub(crate) fn entry_files(dir: &Path) -> NumberedFiles {
    NumberedFiles { dir: dir.to_owned(), extension: "journal", magic: *b"LBJN" }
}

/// What a crash may have left at a journal's end.
#[derive(Debug)]
pub(crate) struct Tail {
    /// The position after the last whole group, in the last file that counts.
    end: Option<JournalPosition>,
    /// A last file without groups, whose header may be torn.
    empty_file: Option<u64>,
}

/// Hands `visit` the body of each group, from `start` or else from the oldest file, and changes
/// nothing. `visit` returns `None` for a body that it cannot parse.
pub(crate) fn replay(
    disk: &dyn Disk,
    files: &NumberedFiles,
    start: Option<JournalPosition>,
    mut visit: impl FnMut(Bytes) -> Option<()>,
) -> Result<Tail> {
    let mut numbers = files.list(disk)?;
    let mut tail = Tail { end: None, empty_file: None };
    if let Some(&last) = numbers.last() {
        let path = files.path(last);
        let is_empty = disk.info(&path).at(&path)?.size <= FILE_HEADER_BYTES;
        tail.empty_file =
            numbers.pop_if(|_| is_empty && start.is_none_or(|start| start.file != last));
    }
    if let Some(start) = start.filter(|start| !numbers.contains(&start.file)) {
        return Err(Error::JournalMissing(files.path(start.file)));
    }
    let first = start.map(|start| start.file).or(numbers.first().copied());
    let last = numbers.last().copied().max(first).unwrap_or(0);
    for number in first.unwrap_or(1)..=last {
        let skip = start.filter(|start| start.file == number).map(|start| start.offset);
        let from = JournalPosition { file: number, offset: skip.unwrap_or(FILE_HEADER_BYTES) };
        tail.end = Some(replay_file(disk, files, from, number == last, &mut visit)?);
    }
    Ok(tail)
}

impl Journal {
    /// Cuts off what was never answered, and begins a new file.
    pub(crate) fn resume(disk: Arc<dyn Disk>, files: NumberedFiles, tail: Tail) -> Result<Self> {
        tail.empty_file.iter().try_for_each(|number| files.remove(&*disk, *number))?;
        if let Some(JournalPosition { file, offset }) = tail.end {
            let path = files.path(file);
            if let bytes @ 1.. = disk.info(&path).at(&path)?.size - offset {
                tracing::info!(file = %path.display(), bytes, "dropping an unfinished journal write");
            }
            // This also syncs a whole group that a killed process left in the page cache.
            disk.truncate(&path, offset).at(&path)?;
        }
        let file = tail.end.map_or(1, |end| end.file + 1);
        let end = JournalPosition { file, offset: FILE_HEADER_BYTES };
        Ok(Self { file: files.create(&*disk, file)?, disk, files, max_file_bytes: u64::MAX, end })
    }

    pub(crate) fn end(&self) -> JournalPosition {
        self.end
    }

    /// Writes one group, whose body `write` appends to the buffer, and syncs it.
    pub(crate) fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        if self.end.offset >= self.max_file_bytes {
            self.roll()?;
        }
        let mut group = vec![0; GROUP_HEADER_BYTES];
        write(&mut group);
        let (header, body) = group.split_at_mut(GROUP_HEADER_BYTES);
        header[..4].copy_from_slice(&(body.len() as u32).to_be_bytes());
        header[4..8].copy_from_slice(&crc32c::crc32c(body).to_be_bytes());
        let checksum = header_checksum(self.end, &header[..8]);
        header[8..].copy_from_slice(&checksum.to_be_bytes());

        let path = || self.files.path(self.end.file);
        if let Err(cause) = self.file.append(&group) {
            let failure = Err(cause).or_full(&path());
            if matches!(failure, Err(Error::Full(_))) {
                self.disk.truncate(&path(), self.end.offset).at(&path())?;
            }
            return failure;
        }
        self.file.sync().or_else(|cause| Err(cause).at(&path()))?;
        let start = self.end.offset;
        self.end.offset += group.len() as u64;
        let whole_steps = |offset: u64| offset - offset % RELEASED_BYTES;
        self.file.release_cache(whole_steps(start)..whole_steps(self.end.offset));
        Ok(())
    }

    pub(crate) fn roll(&mut self) -> Result<()> {
        let end = JournalPosition { file: self.end.file + 1, offset: FILE_HEADER_BYTES };
        self.file = self.files.create(&*self.disk, end.file)?;
        self.end = end;
        Ok(())
    }

    /// Removes all files but the one being written.
    pub(crate) fn trim(&self) -> Result<()> {
        trim_before(&*self.disk, &self.files, self.end.file)
    }
}

/// Removes the files before `keep`, oldest first, so that a crash leaves no gap.
pub(crate) fn trim_before(disk: &dyn Disk, files: &NumberedFiles, keep: u64) -> Result<()> {
    let mut old = files.list(disk)?.into_iter().take_while(|&number| number < keep);
    old.try_for_each(|number| files.remove(disk, number))
}

fn replay_file(
    disk: &dyn Disk,
    files: &NumberedFiles,
    mut position: JournalPosition,
    is_last: bool,
    visit: &mut impl FnMut(Bytes) -> Option<()>,
) -> Result<JournalPosition> {
    let path = files.path(position.file);
    let file = disk.open(&path).at(&path)?;
    let size = file.info().at(&path)?.size;
    let content = Bytes::from(file.read_at(0, size as usize).at(&path)?);
    files.check_header(&path, &content)?;
    if position.offset > size {
        return Err(Error::damaged(&path, size, "it ends before the last checkpoint"));
    }

    while let Some(body) = group_at(&content, position) {
        let length = (GROUP_HEADER_BYTES + body.len()) as u64;
        let unreadable = || Error::damaged(&path, position.offset, "a record cannot be parsed");
        visit(body).ok_or_else(unreadable)?;
        position.offset += length;
    }

    let is_followed = (position.offset + 1..size)
        .any(|offset| group_at(&content, JournalPosition { offset, ..position }).is_some());
    if position.offset < size && (is_followed || !is_last) {
        return Err(Error::damaged(&path, position.offset, "a record fails its checksum"));
    }
    Ok(position)
}

fn group_at(content: &Bytes, position: JournalPosition) -> Option<Bytes> {
    let group = content.get(position.offset as usize..)?;
    let (header, rest) = group.split_at_checked(GROUP_HEADER_BYTES)?;
    let mut fields = header;
    let length = fields.get_u32() as usize;
    let body_checksum = fields.get_u32();
    let body = rest.get(..length).filter(|body| !body.is_empty())?;
    let is_whole = fields.get_u32() == header_checksum(position, &header[..8])
        && crc32c::crc32c(body) == body_checksum;
    is_whole.then(|| content.slice_ref(body))
}

/// Covers the position too, so that a copy of a group inside an entry is never taken for a group.
fn header_checksum(position: JournalPosition, header: &[u8]) -> u32 {
    let position_bytes = [position.file.to_be_bytes(), position.offset.to_be_bytes()];
    crc32c::crc32c_append(crc32c::crc32c(position_bytes.as_flattened()), header)
}
