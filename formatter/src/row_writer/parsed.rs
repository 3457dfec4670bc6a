use std::borrow::Cow;

use lakebed_protocol::batch::{self, Slot};
use lakebed_protocol::entry::{Entry, Metadata, StoredEntry, field};
use lakebed_protocol::wire::{Field, Fields};
use lakebed_protocol::{Malformed, Position, SchemaVersion};

use crate::codec::scalars::micros_of_millis;
use crate::envelope::builder::{EntryNumbers, EntryValues};
use crate::envelope::message::Message;
use crate::envelope::template;
use crate::limits::{MAX_INFLATED_BYTES, MAX_REPEATED_METADATA_BYTES};
use crate::rebuild;

const USUAL_FIELDS: usize = 10;

/// An entry whose metadata has been read.
pub(super) struct Parsed<'a> {
    position: Position,
    pub(super) entry: Entry<'a>,
    pub(super) fields: Vec<Field<'a>>,
    pub(super) metadata: Metadata<'a>,
    pub(super) producer_name: Cow<'a, str>,
}

fn check_size(bytes: u64, affordable: usize) -> Result<usize, Malformed> {
    let limit = match usize::try_from(bytes) {
        Ok(size) if size <= affordable.min(MAX_INFLATED_BYTES) => return Ok(size),
        Ok(..=MAX_INFLATED_BYTES) => format!("the {affordable} that --memory allows"),
        _ => format!("the limit of {MAX_INFLATED_BYTES}"),
    };
    Err(Malformed::new(format_args!("it comes to {bytes} bytes, past {limit}")))
}

impl<'a> Parsed<'a> {
    pub(super) fn new(stored: &'a StoredEntry) -> Result<Self, Malformed> {
        let entry = Entry::parse(&stored.bytes)?;
        let metadata = Metadata::parse(entry.metadata)?;
        let producer_name = String::from_utf8_lossy(metadata.producer_name);
        let mut fields = Vec::with_capacity(USUAL_FIELDS);
        for field in Fields(entry.metadata) {
            fields.push(field?);
        }
        Ok(Self { position: stored.position, entry, fields, metadata, producer_name })
    }

    pub(super) fn schema_version(&self) -> Option<SchemaVersion> {
        self.metadata.schema_version.and_then(SchemaVersion::from_wire)
    }

    /// The fields of the entry's metadata, but for the compression.
    pub(super) fn plain_fields(&self) -> impl Iterator<Item = &'a [u8]> {
        self.fields.iter().filter(|field| field.number != field::COMPRESSION).map(|field| field.raw)
    }

    /// The entry's own payload, uncompressed, unless that has over `affordable` bytes.
    pub(super) fn inflate(&self, affordable: usize) -> Result<Cow<'a, [u8]>, Malformed> {
        let Some(payload) = self.decompress(self.entry.payload, affordable)? else {
            return Ok(self.entry.payload.into());
        };
        // A replay must be able to fit it into a frame again.
        rebuild::compress_to_fit(self.entry.metadata.len(), &payload)?;
        Ok(payload.into())
    }

    /// The payload of the message of which this is the last chunk. It was compressed as a whole.
    pub(super) fn assemble(
        &self,
        chunks: &[bytes::Bytes],
        affordable: usize,
    ) -> Result<Vec<u8>, Malformed> {
        check_size(chunks.iter().map(|chunk| chunk.len() as u64).sum(), affordable)?;
        let joined = chunks.concat();
        Ok(self.decompress(&joined, affordable)?.unwrap_or(joined))
    }

    fn decompress(&self, payload: &[u8], affordable: usize) -> Result<Option<Vec<u8>>, Malformed> {
        let size = self.metadata.uncompressed_size.unwrap_or(0);
        self.metadata
            .compression()?
            .map(|codec| codec.decompress(payload, check_size(size, affordable)?))
            .transpose()
    }

    /// A batch's slots, or none for a plain entry.
    pub(super) fn split<'p>(&self, payload: &'p [u8]) -> Result<Vec<Slot<'p>>, Malformed> {
        let Some(size) = self.metadata.batch_size else { return Ok(Vec::new()) };
        if self.entry.metadata.len().saturating_mul(size.max(0) as usize)
            > MAX_REPEATED_METADATA_BYTES
        {
            return Err(Malformed::new(
                "its metadata is too large to repeat in a row for each message",
            ));
        }
        batch::split(payload, size)
    }

    pub(super) fn values(&self, checksum: u32, batch_size: Option<i32>) -> EntryValues<'_> {
        let numbers = EntryNumbers {
            position: self.position,
            publish_time_micros: micros_of_millis(self.metadata.publish_time),
            schema_version: self.schema_version().map(|version| version.0),
            checksum,
            batch_size,
        };
        EntryValues { numbers, producer_name: Some(&self.producer_name) }
    }

    pub(super) fn template(&self, message: &Message, payload: &[u8], slots: &[Slot]) -> Vec<u8> {
        let mut template = Vec::with_capacity(64);
        template::of_entry(
            &mut template,
            &self.fields,
            &self.metadata,
            message,
            payload.len(),
            slots,
        );
        template
    }
}
