//! Entry logs: files that hold runs of entries from any number of ledgers.
//!
//! | bytes | a run |
//! |---|---|
//! | 8, 8 | the ledger, and the first entry's id |
//! | 4, 4 | the number of entries, and the bytes that they take |
//! | 4 | CRC32C of the 24 bytes above |
//! | for each entry | 4 bytes of digest, 4 of length, and the entry |

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use lakebed_platform::{Disk, File};

use crate::encoding::{FILE_HEADER_BYTES, NumberedFiles, put_sized, take_sized};
use crate::error::{AtPath, Error, Result};
use crate::run::{Run, prefix_within};
use crate::{EntryId, LedgerId};

pub(crate) type LogId = u64;

/// A run is read and indexed as a whole, so its size trades the index against wasted reading.
const RUN_BYTES: usize = 256 << 10;
const RUN_HEADER_BYTES: usize = 28;

/// Where a run of entries is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RunLocation {
    pub(crate) ledger: LedgerId,
    pub(crate) entries: Range<EntryId>,
    pub(crate) log: LogId,
    pub(crate) bytes: Range<u64>,
}

impl RunLocation {
    pub(crate) fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

#[derive(Debug, Default)]
pub(crate) struct Scan {
    pub(crate) runs: Vec<RunLocation>,
    pub(crate) unreadable: Vec<Unreadable>,
}

/// A stretch of a log that begins with a damaged header, so nobody knows whose entries it has.
#[derive(Debug)]
pub(crate) struct Unreadable {
    pub(crate) log: LogId,
    pub(crate) bytes: Range<u64>,
    pub(crate) error: Error,
}

pub(crate) fn files(dir: &Path) -> NumberedFiles {
    NumberedFiles { dir: dir.to_owned(), extension: "log", magic: *b"LBEL" }
}

pub(crate) fn missing(id: LogId) -> Error {
    Error::LogMissing(files(Path::new("")).path(id).display().to_string())
}

/// A journal on the same disk waits behind a log's sync, and every receipt with it. So a log is
/// synced in small steps.
const MAX_UNSYNCED_BYTES: u64 = 2 << 20;

#[derive(Debug)]
pub(crate) struct EntryLogWriter {
    pub(crate) id: LogId,
    pub(crate) size: u64,
    pub(crate) dir: Arc<Path>,
    path: PathBuf,
    file: Box<dyn File>,
    unwritten: Vec<u8>,
    synced_size: u64,
}

impl EntryLogWriter {
    pub(crate) fn create(disk: &dyn Disk, dir: Arc<Path>, id: LogId) -> Result<Self> {
        let file = files(&dir).create(disk, id)?;
        let path = files(&dir).path(id);
        let size = FILE_HEADER_BYTES;
        Ok(Self { id, size, dir, path, file, unwritten: Vec::new(), synced_size: size })
    }

    /// Writes as many of `source`'s entries from `first` on as make one run.
    pub(crate) fn append(&mut self, source: &Run, first: EntryId) -> Result<RunLocation> {
        let entries = prefix_within(&source.entries[(first - source.first) as usize..], RUN_BYTES);
        let out = &mut self.unwritten;
        let ledger = source.ledger;
        let start = out.len();
        out.put_u64(ledger);
        out.put_u64(first);
        out.put_u32(entries.len() as u32);
        out.put_u32(entries.iter().map(|entry| 8 + entry.len() as u32).sum());
        out.put_u32(crc32c::crc32c(&out[start..]));
        for (id, entry) in (first..).zip(entries) {
            out.put_u32(digest(ledger, id, entry));
            put_sized(out, entry);
        }
        let bytes = self.size..self.size + (out.len() - start) as u64;
        self.size = bytes.end;
        if self.size - self.synced_size >= MAX_UNSYNCED_BYTES {
            self.sync()?;
        } else if self.unwritten.len() >= RUN_BYTES {
            self.write_out()?;
        }
        Ok(RunLocation {
            ledger,
            entries: first..first + entries.len() as u64,
            log: self.id,
            bytes,
        })
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        self.write_out()?;
        self.synced_size = self.size;
        self.file.sync().at(&self.path)
    }

    fn write_out(&mut self) -> Result<()> {
        self.file.append(&self.unwritten).or_full(&self.path)?;
        self.unwritten.clear();
        Ok(())
    }
}

#[derive(Debug)]
pub(crate) struct EntryLogReader {
    id: LogId,
    path: PathBuf,
    file: Box<dyn File>,
}

impl EntryLogReader {
    pub(crate) fn open(disk: &dyn Disk, dir: &Path, id: LogId) -> Result<Self> {
        let path = files(dir).path(id);
        let file = disk.open(&path).at(&path)?;
        files(dir).check_header(&path, &file.read_at(0, FILE_HEADER_BYTES as usize).at(&path)?)?;
        Ok(Self { id, path, file })
    }

    /// Finds the runs in a part of the log by their headers.
    pub(crate) fn scan(&self, mut bytes: Range<u64>) -> Result<Scan> {
        let mut scan = Scan::default();
        while !bytes.is_empty() {
            let header = self.file.read_at(bytes.start, RUN_HEADER_BYTES).at(&self.path)?;
            match self.parse_header(&header, bytes.start) {
                Ok(location) => {
                    bytes.start = location.bytes.end;
                    scan.runs.push(location);
                }
                Err(error) => {
                    let end = self.next_header(bytes.clone())?;
                    scan.unreadable.push(Unreadable {
                        log: self.id,
                        bytes: bytes.start..end,
                        error,
                    });
                    bytes.start = end;
                }
            }
        }
        Ok(scan)
    }

    /// Steps over a run by its entries' lengths, so that nothing inside an entry passes for a header.
    /// Only if those are damaged too does it search.
    fn next_header(&self, bytes: Range<u64>) -> Result<u64> {
        let mut offset = bytes.start + RUN_HEADER_BYTES as u64;
        let limit = offset + RUN_BYTES as u64;
        while offset + RUN_HEADER_BYTES as u64 <= bytes.end {
            let next = self.file.read_at(offset, RUN_HEADER_BYTES).at(&self.path)?;
            if is_header(&next) {
                return Ok(offset);
            } else if offset > limit {
                break;
            }
            offset += 8 + u64::from((&next[4..]).get_u32());
        }
        if offset == bytes.end { Ok(offset) } else { self.search(bytes.start + 1..bytes.end) }
    }

    /// The start of the first run that is sound throughout, or else the end.
    fn search(&self, bytes: Range<u64>) -> Result<u64> {
        for start in bytes.clone().step_by(RUN_BYTES) {
            let length = (RUN_BYTES + RUN_HEADER_BYTES - 1).min((bytes.end - start) as usize);
            let block = self.file.read_at(start, length).at(&self.path)?;
            for (offset, header) in
                (start..).zip(block.windows(RUN_HEADER_BYTES)).filter(|(_, bytes)| is_header(bytes))
            {
                let location = self.parse_header(header, offset)?;
                if location.bytes.end <= bytes.end
                    && !location.entries.is_empty()
                    && self.read(&location).is_ok()
                {
                    return Ok(offset);
                }
            }
        }
        Ok(bytes.end)
    }

    /// Reads a run, and fails unless all of it is sound.
    pub(crate) fn read(&self, location: &RunLocation) -> Result<Run> {
        let entries = self.entries(location)?.collect::<Result<_>>()?;
        Ok(Run { ledger: location.ledger, first: location.entries.start, entries })
    }

    /// Reads an entry, with its neighbours in the run as far as they are sound.
    pub(crate) fn read_around(&self, location: &RunLocation, wanted: EntryId) -> Result<Run> {
        let mut run =
            Run { ledger: location.ledger, first: location.entries.start, entries: Vec::new() };
        for (id, entry) in location.entries.clone().zip(self.entries(location)?) {
            match entry {
                Ok(entry) => run.entries.push(entry),
                Err(_) if id < wanted => {
                    run.first = id + 1;
                    run.entries.clear();
                }
                Err(_) if id > wanted => break,
                Err(error) => return Err(error),
            }
        }
        Ok(run)
    }

    /// Each entry of a run, checked against its digest.
    fn entries(&self, location: &RunLocation) -> Result<impl Iterator<Item = Result<Bytes>>> {
        let length = location.size() as usize;
        // So long a location may be a whole stretch of damage. Its header is checked first, so that
        // such a stretch is never read into memory.
        if length > 2 * RUN_BYTES {
            let header = self.file.read_at(location.bytes.start, RUN_HEADER_BYTES).at(&self.path)?;
            self.parse_header(&header, location.bytes.start)?;
        }
        let mut input =
            Bytes::from(self.file.read_at(location.bytes.start, length).at(&self.path)?);
        if self.parse_header(&input, location.bytes.start)? != *location {
            let reason = "the run there is not the one that the index names";
            return Err(Error::damaged(&self.path, location.bytes.start, reason));
        }
        input.advance(RUN_HEADER_BYTES);
        Ok(location.entries.clone().map(move |id| {
            let offset = location.bytes.end - input.len() as u64;
            let stored = input.try_get_u32().ok();
            take_sized(&mut input)
                .filter(|entry| stored == Some(digest(location.ledger, id, entry)))
                .ok_or_else(|| Error::damaged(&self.path, offset, "an entry fails its checksum"))
        }))
    }

    fn parse_header(&self, bytes: &[u8], offset: u64) -> Result<RunLocation> {
        let Some(mut header) = bytes.get(..RUN_HEADER_BYTES).filter(|header| is_header(header))
        else {
            return Err(Error::damaged(&self.path, offset, "a run's header fails its checksum"));
        };
        let ledger = header.get_u64();
        let first = header.get_u64();
        let count = u64::from(header.get_u32());
        let length = u64::from(header.get_u32());
        let bytes = offset..offset + RUN_HEADER_BYTES as u64 + length;
        Ok(RunLocation { ledger, entries: first..first.saturating_add(count), log: self.id, bytes })
    }
}

fn is_header(bytes: &[u8]) -> bool {
    crc32c::crc32c(&bytes[..24]).to_be_bytes() == bytes[24..]
}

fn digest(ledger: LedgerId, id: EntryId, entry: &[u8]) -> u32 {
    let name = [ledger.to_be_bytes(), id.to_be_bytes()];
    crc32c::crc32c_append(crc32c::crc32c(name.as_flattened()), entry)
}
