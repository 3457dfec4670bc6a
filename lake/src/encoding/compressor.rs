use std::io::Write;

use bytes::Bytes;
use lakebed_protocol::Compression as Block;
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};

/// Compresses pages. The `parquet` crate keeps its own compressors private, so they cannot be used
/// for the pages that are encoded here.
pub(super) struct Compressor {
    pub(super) codec: Compression,
    zstd: zstd::bulk::Compressor<'static>,
}

impl Compressor {
    pub(super) fn new(codec: Compression) -> Result<Self> {
        let level = if let Compression::ZSTD(level) = codec { level } else { Default::default() };
        Ok(Self { codec, zstd: zstd::bulk::Compressor::new(level.compression_level())? })
    }

    pub(super) fn size_of(&mut self, page: &[u8]) -> Result<usize> {
        Ok(self.compress(page)?.len())
    }

    pub(super) fn compress(&mut self, page: &[u8]) -> Result<Bytes> {
        let mut compressed = match self.codec {
            Compression::ZSTD(_) => self.zstd.compress(page)?,
            Compression::SNAPPY => Block::Snappy.compress(page)?,
            Compression::LZ4_RAW => Block::Lz4.compress(page)?,
            Compression::GZIP(_) => {
                let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                gzip.write_all(page)?;
                gzip.finish()?
            }
            Compression::UNCOMPRESSED => page.to_vec(),
            other => return Err(ParquetError::NYI(other.to_string())),
        };
        // A page is held until its row group ends, and its buffer had room for the worst case.
        compressed.shrink_to_fit();
        Ok(compressed.into())
    }
}
