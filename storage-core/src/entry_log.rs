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
pub(crate) struct RunPlace {
    pub(crate) ledger: LedgerId,
    pub(crate) entries: Range<EntryId>,
    pub(crate) log: LogId,
    pub(crate) bytes: Range<u64>,
}

pub(crate) fn files(dir: &Path) -> NumberedFiles {
    NumberedFiles { dir: dir.to_owned(), extension: "log", magic: *b"LBEL" }
}

#[derive(Debug)]
pub(crate) struct EntryLogWriter {
    pub(crate) id: LogId,
    pub(crate) size: u64,
    path: PathBuf,
    file: Box<dyn File>,
    unwritten: Vec<u8>,
}

impl EntryLogWriter {
    pub(crate) fn create(disk: &dyn Disk, files: &NumberedFiles, id: LogId) -> Result<Self> {
        let file = files.create(disk, id)?;
        Ok(Self { id, size: FILE_HEADER_BYTES, path: files.path(id), file, unwritten: Vec::new() })
    }

    /// Writes as many of `source`'s entries from `first` on as make one run.
    pub(crate) fn append(&mut self, source: &Run, first: EntryId) -> Result<RunPlace> {
        let entries = prefix_within(&source.entries[(first - source.first) as usize..], RUN_BYTES);
        let (out, ledger) = (&mut self.unwritten, source.ledger);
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
        if self.unwritten.len() >= RUN_BYTES {
            self.write_out()?;
        }
        Ok(RunPlace { ledger, entries: first..first + entries.len() as u64, log: self.id, bytes })
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        self.write_out()?;
        self.file.sync().at(&self.path)
    }

    fn write_out(&mut self) -> Result<()> {
        self.file.append(&self.unwritten).at(&self.path)?;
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
    pub(crate) fn open(disk: &dyn Disk, files: &NumberedFiles, id: LogId) -> Result<Self> {
        let path = files.path(id);
        let file = disk.open(&path).at(&path)?;
        files.check_header(&path, &file.read_at(0, FILE_HEADER_BYTES as usize).at(&path)?)?;
        Ok(Self { id, path, file })
    }

    /// Finds the runs in a part of the log by their headers.
    pub(crate) fn scan(&self, mut bytes: Range<u64>) -> Result<Vec<RunPlace>> {
        let mut places = Vec::new();
        while !bytes.is_empty() {
            let header = self.file.read_at(bytes.start, RUN_HEADER_BYTES).at(&self.path)?;
            let place = self.parse_header(&header, bytes.start)?;
            bytes.start = place.bytes.end;
            places.push(place);
        }
        Ok(places)
    }

    /// Reads a run, and checks every entry's digest.
    pub(crate) fn read(&self, place: &RunPlace) -> Result<Run> {
        let length = (place.bytes.end - place.bytes.start) as usize;
        let mut input = Bytes::from(self.file.read_at(place.bytes.start, length).at(&self.path)?);
        if self.parse_header(&input, place.bytes.start)? != *place {
            let reason = "the run there is not the one that the index names";
            return Err(Error::damaged(&self.path, place.bytes.start, reason));
        }
        input.advance(RUN_HEADER_BYTES);

        let read_entry = |id| {
            let offset = place.bytes.end - input.len() as u64;
            let stored = input.try_get_u32().ok();
            take_sized(&mut input)
                .filter(|entry| stored == Some(digest(place.ledger, id, entry)))
                .ok_or_else(|| Error::damaged(&self.path, offset, "an entry fails its checksum"))
        };
        let entries = place.entries.clone().map(read_entry).collect::<Result<_>>()?;
        Ok(Run { ledger: place.ledger, first: place.entries.start, entries })
    }

    fn parse_header(&self, bytes: &[u8], offset: u64) -> Result<RunPlace> {
        let is_whole = |header: &&[u8]| crc32c::crc32c(&header[..24]).to_be_bytes() == header[24..];
        let Some(mut header) = bytes.get(..RUN_HEADER_BYTES).filter(is_whole) else {
            return Err(Error::damaged(&self.path, offset, "a run's header fails its checksum"));
        };
        let (ledger, first) = (header.get_u64(), header.get_u64());
        let (count, length) = (u64::from(header.get_u32()), u64::from(header.get_u32()));
        let bytes = offset..offset + RUN_HEADER_BYTES as u64 + length;
        Ok(RunPlace { ledger, entries: first..first + count, log: self.id, bytes })
    }
}

fn digest(ledger: LedgerId, id: EntryId, entry: &[u8]) -> u32 {
    let name = [ledger.to_be_bytes(), id.to_be_bytes()];
    crc32c::crc32c_append(crc32c::crc32c(name.as_flattened()), entry)
}
