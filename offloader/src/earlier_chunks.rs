//! A chunked message may have begun in an earlier commit, before a restart, or in another process.
//! Its earlier chunks are rows by now, so that is where they are found.

use std::collections::BTreeMap;

use lakebed_protocol::Position;
use lakebed_protocol::entry::{Metadata, StoredEntry};
use lakebed_reader::TableReader;

use crate::Result;
use crate::container::Part;

/// Beyond these, a last chunk's row stays a mere chunk, and still replays.
const MAX_ENTRIES_OF_ONE_TIME: usize = 100_000;
const MAX_BYTES: usize = 256 << 20;

/// In order. There may be more than the part's messages need.
pub(crate) async fn find(reader: &TableReader, part: &Part) -> Result<Vec<StoredEntry>> {
    let (partition, before) = (part.span.partition, Position::START..part.span.from);
    let (mut chunks, mut bytes) = (BTreeMap::new(), 0);
    for millis in lakebed_formatter::chunked_messages_begun_before(&part.entries)
        .into_iter()
        .filter(|_| !before.is_empty())
    {
        for position in
            reader.published_at(partition, before.clone(), millis, MAX_ENTRIES_OF_ONE_TIME).await?
        {
            for entry in reader.read(partition, position..position.next(), 0).await?.entries {
                bytes += entry.bytes.len();
                if Metadata::of_entry(&entry.bytes).is_ok_and(|metadata| metadata.is_chunk()) {
                    chunks.insert(position, entry);
                }
            }
            if bytes > MAX_BYTES {
                return Ok(chunks.into_values().collect());
            }
        }
    }
    Ok(chunks.into_values().collect())
}
