use std::io::Write;

use flate2::{Decompress, FlushDecompress};

use crate::Malformed;

/// A codec for payloads, by its number on the wire. LZ4 and Snappy are raw blocks, not frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Lz4 = 1,
    Zlib = 2,
    Zstd = 3,
    Snappy = 4,
}

impl Compression {
    pub const ALL: [Self; 4] = [Self::Lz4, Self::Zlib, Self::Zstd, Self::Snappy];

    pub(crate) fn from_wire(number: u64) -> Result<Option<Self>, Malformed> {
        match Self::ALL.into_iter().find(|codec| *codec as u64 == number) {
            None if number != 0 => {
                Err(Malformed::new(format_args!("the codec {number} is unknown")))
            }
            codec => Ok(codec),
        }
    }

    pub fn compress(self, input: &[u8]) -> std::io::Result<Vec<u8>> {
        match self {
            Self::Lz4 => Ok(lz4_flex::block::compress(input)),
            Self::Zlib => {
                let mut encoder =
                    flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
                encoder.write_all(input)?;
                encoder.finish()
            }
            Self::Zstd => zstd::bulk::compress(input, zstd::DEFAULT_COMPRESSION_LEVEL),
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(input)?),
        }
    }

    /// Inflates to exactly `size` bytes. The caller has checked that it can afford them.
    pub fn decompress(self, input: &[u8], size: usize) -> Result<Vec<u8>, Malformed> {
        // One spare byte shows a payload that is longer than it claims.
        let mut output = vec![0; size + 1];
        let inflated = match self {
            Self::Lz4 => {
                lz4_flex::block::decompress_into(input, &mut output).map_err(Malformed::new)
            }
            // Java's streams end with a sync flush, not a final block, so none is asked for.
            Self::Zlib => {
                let mut zlib = Decompress::new(true);
                let status = zlib.decompress(input, &mut output, FlushDecompress::Sync);
                status.map(|_| zlib.total_out() as usize).map_err(Malformed::new)
            }
            Self::Zstd => {
                zstd::bulk::decompress_to_buffer(input, &mut output[..]).map_err(Malformed::new)
            }
            Self::Snappy => {
                snap::raw::Decoder::new().decompress(input, &mut output).map_err(Malformed::new)
            }
        };
        let problem = match inflated {
            Ok(inflated) if inflated == size => {
                output.truncate(size);
                return Ok(output);
            }
            Ok(_) => format!("it does not have the {size} bytes that it claims"),
            Err(error) => error.to_string(),
        };
        Err(Malformed::new(format_args!("the {self:?} payload does not inflate: {problem}")))
    }
}
