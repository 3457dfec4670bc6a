//! A live data file, as the log describes it.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use deltalake::kernel::{Add, DeletionVectorDescriptor, Remove};
use lakebed_platform::Timestamp;
use lakebed_protocol::{Position, column};
use object_store::ObjectMeta;
use object_store::path::Path;
use serde_json::Value;

use super::Span;
use super::file_index::Place;
use crate::{DeletionVector, EncodedFile, Seal, paths, versioned};

/// Statistics cannot tell one partition's positions from another's, so Lakebed's files have this
/// tag as well. It only saves reads: another engine's rewrite drops it.
const SPANS_TAG: &str = "lakebed.spans";
const SEAL_TAG: &str = "lakebed.seal";
const MILLIS_PER_DAY: i64 = 86_400_000;

#[derive(Debug)]
pub struct DataFile {
    pub path: Path,
    pub size: u64,
    pub deletion_vector: Option<DeletionVector>,
    /// The value of the partition column, if the table has one.
    pub partition: Option<i32>,
    /// A range that holds the publish times of all its rows. A time that is too late for its column
    /// counts as the latest there is.
    pub publish_millis: RangeInclusive<i64>,
    /// The version that added the file, or that of the checkpoint from which it was read.
    pub version: u64,
    /// How many rows it has, counting those that its deletion vector hides, if the log says.
    pub rows: Option<u64>,
    /// Other engines' files have none, and neither have those of Lakebed 0.1.0.
    pub seal: Option<Seal>,
    /// It is 0 if the log does not say.
    pub(super) rows_with_errors: u64,
    pub(super) log_path: String,
    /// A checksum of what its `add` action says. It is stored, so its making must never change.
    pub(super) description_crc: u32,
    descriptor: Option<Box<DeletionVectorDescriptor>>,
    extent: Extent,
    /// Only a current table's files keep theirs, since each new deletion vector repeats them.
    statistics: Option<Arc<str>>,
}

/// What the log says of the entries that a file holds.
#[derive(Debug)]
enum Extent {
    /// The spans from Lakebed's own tag, sorted by partition.
    Exact(Vec<Span>),
    /// The looser bounds that the statistics give, for a file without that tag.
    Within { partitions: RangeInclusive<i32>, positions: Range<Position> },
}

/// A file's name in the log, and which deletion vector it has there. Delta tells files by both.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct LogicalId {
    path: String,
    deletion_vector: Option<DeletionVectorId>,
}

#[derive(PartialEq, Eq, Hash)]
struct DeletionVectorId {
    path_or_inline: String,
    offset: Option<i32>,
}

impl LogicalId {
    pub(super) fn new(path: &str, vector: Option<&DeletionVectorDescriptor>) -> Self {
        let deletion_vector = vector.map(|vector| DeletionVectorId {
            path_or_inline: vector.path_or_inline_dv.clone(),
            offset: vector.offset,
        });
        Self { path: path.to_owned(), deletion_vector }
    }
}

fn partition_values(partition: Option<i32>) -> HashMap<String, Option<String>> {
    partition.iter().map(|value| (column::PARTITION.to_owned(), Some(value.to_string()))).collect()
}

/// The partition that the first folder of a path within a table names.
fn partition_in(path: &str) -> Option<i32> {
    path.strip_prefix(paths::PARTITION_FOLDER)?.split_once('/')?.0.parse().ok()
}

/// The tag of the spans is a JSON list, with these five numbers for each span: its partition, the
/// ledger and entry of `from`, and those of `to`.
fn tags(spans: &[Span], seal: Option<Seal>) -> HashMap<String, Option<String>> {
    let numbers = |Span { partition, from, to }: &Span| {
        (*partition, from.ledger, from.entry, to.ledger, to.entry)
    };
    let spans = serde_json::to_string(&spans.iter().map(numbers).collect::<Vec<_>>()).ok();
    let seal = seal.map(|seal| String::from_utf8(versioned::encode(&seal).into()).ok());
    let mut tags = HashMap::from([(SPANS_TAG.to_owned(), spans)]);
    tags.extend(seal.map(|seal| (SEAL_TAG.to_owned(), seal)));
    tags
}

fn tag<'a>(add: &'a Add, name: &str) -> Option<&'a str> {
    add.tags.as_ref()?.get(name)?.as_deref()
}

fn description_crc(add: &Add, partition: Option<i32>) -> u32 {
    let vector = add.deletion_vector.as_ref();
    let hidden_rows = vector.map_or(0, |vector| vector.cardinality);
    let numbers =
        [add.size, partition.map_or(i64::MIN, i64::from), hidden_rows].map(i64::to_be_bytes);
    let parts = [
        add.path.as_bytes(),
        numbers.as_flattened(),
        add.stats.as_deref().unwrap_or_default().as_bytes(),
    ];
    parts.into_iter().fold(0, crc32c::crc32c_append)
}

fn tagged_spans(add: &Add) -> Option<Vec<Span>> {
    let numbers: Vec<_> = serde_json::from_str(tag(add, SPANS_TAG)?).ok()?;
    let span = |(partition, from_ledger, from_entry, to_ledger, to_entry)| Span {
        partition,
        from: Position::new(from_ledger, from_entry),
        to: Position::new(to_ledger, to_entry),
    };
    Some(numbers.into_iter().map(span).collect())
}

impl EncodedFile {
    /// Makes the action that adds the file, under a name that no file has had.
    pub(super) fn addition(&self, now: Timestamp) -> Add {
        let folder = self.partition.map(|value| format!("{}{value}/", paths::PARTITION_FOLDER));
        Add {
            path: format!("{}part-{}.parquet", folder.unwrap_or_default(), uuid::Uuid::new_v4()),
            size: self.content.len() as i64,
            partition_values: partition_values(self.partition),
            modification_time: now.0 as i64,
            data_change: true,
            stats: Some(self.statistics.clone()),
            tags: Some(tags(&self.spans, Some(self.seal))),
            ..Add::default()
        }
    }
}

impl DataFile {
    pub(super) fn new(table: &Path, add: Add, version: u64) -> Self {
        let statistics: Value = add
            .stats
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        let partition = add
            .partition_values
            .get(column::PARTITION)
            .and_then(|value| value.as_ref()?.parse().ok());
        let partition_bound = |part: &str| {
            partition.or_else(|| statistics[part][column::PARTITION].as_i64()?.try_into().ok())
        };
        let bound = |part: &str| {
            let number = |name| statistics[part][name].as_u64();
            Some(Position::new(number(column::LEDGER_ID)?, number(column::ENTRY_ID)?))
        };
        let millis = |part: &str| {
            let time = chrono::DateTime::parse_from_rfc3339(
                statistics[part][column::PUBLISH_TIME].as_str()?,
            );
            Some(time.ok()?.timestamp_millis())
        };
        let has_no_nulls = statistics["nullCount"][column::PUBLISH_TIME] == 0;
        let rows = statistics["numRecords"].as_u64();
        let sound_rows = statistics["nullCount"][column::ERROR].as_u64();
        let loose = || Extent::Within {
            partitions: partition_bound("minValues").unwrap_or(i32::MIN)
                ..=partition_bound("maxValues").unwrap_or(i32::MAX),
            positions: bound("minValues").unwrap_or(Position::START)
                ..bound("maxValues").map_or(Position::END, Position::next),
        };
        Self {
            path: paths::join(table, &add.path),
            size: add.size as u64,
            deletion_vector: add
                .deletion_vector
                .as_ref()
                .map(|vector| DeletionVector::new(table, vector)),
            partition,
            publish_millis: millis("minValues").unwrap_or(i64::MIN)
                ..=millis("maxValues").filter(|_| has_no_nulls).unwrap_or(i64::MAX),
            version,
            rows,
            rows_with_errors: rows
                .zip(sound_rows)
                .map_or(0, |(all, sound)| all.saturating_sub(sound)),
            seal: tag(&add, SEAL_TAG)
                .and_then(|seal| versioned::decode(SEAL_TAG, seal.as_bytes()).ok()),
            extent: tagged_spans(&add).map_or_else(loose, Extent::Exact),
            description_crc: description_crc(&add, partition),
            statistics: add.stats.filter(|_| paths::is_current(table)).map(Arc::from),
            log_path: add.path,
            descriptor: add.deletion_vector.map(Box::new),
        }
    }

    /// A file in the table's folder that is not in the table. Only its own bytes say what it holds.
    pub(super) fn stray(table: &Path, object: ObjectMeta) -> Option<Self> {
        let parts: Vec<_> = object.location.prefix_match(table)?.collect();
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let path = parts.join("/");
        let add = Add {
            partition_values: partition_values(partition_in(&path)),
            path,
            size: object.size as i64,
            ..Add::default()
        };
        Some(Self::new(table, add, 0))
    }

    /// The file that an action takes out of the table. Engines may leave out all but its path, so its
    /// `size` is the store's.
    pub(super) fn removed_by(table: &Path, remove: Remove, size: u64) -> Self {
        let by_path = || partition_values(partition_in(&remove.path));
        let add = Add {
            partition_values: remove.partition_values.unwrap_or_else(by_path),
            path: remove.path,
            size: size as i64,
            deletion_vector: remove.deletion_vector,
            ..Add::default()
        };
        Self::new(table, add, 0)
    }

    /// The same file, as if the log had no statistics for it. Those may be what is damaged.
    pub fn without_statistics(&self) -> Self {
        let partitions = self.partition.map_or(i32::MIN..=i32::MAX, |own| own..=own);
        Self {
            path: self.path.clone(),
            deletion_vector: self.deletion_vector.clone(),
            publish_millis: i64::MIN..=i64::MAX,
            rows: None,
            statistics: None,
            log_path: self.log_path.clone(),
            descriptor: self.descriptor.clone(),
            extent: Extent::Within { partitions, positions: Position::START..Position::END },
            ..*self
        }
    }

    /// How many of its rows no deletion vector hides, if the log says.
    pub fn visible_rows(&self) -> Option<u64> {
        let hidden = self.descriptor.as_ref().map_or(0, |vector| vector.cardinality);
        self.rows?.checked_sub(hidden.try_into().ok()?)
    }

    /// The day, in UTC and from 1970, on which all its rows were published, if the log shows one.
    pub fn day(&self) -> Option<i32> {
        let day = |millis: &i64| millis.div_euclid(MILLIS_PER_DAY);
        let first = day(self.publish_millis.start());
        first.try_into().ok().filter(|_| first == day(self.publish_millis.end()))
    }

    /// Whether Lakebed has written it. A file that the log does not describe is told by its name.
    pub fn is_own(&self) -> bool {
        let name = self.path.filename().unwrap_or_default();
        let id = name.strip_prefix("part-").and_then(|rest| rest.strip_suffix(".parquet"));
        self.spans().is_some() || id.is_some_and(|id| uuid::Uuid::try_parse(id).is_ok())
    }

    /// Returns a range that holds all of the file's rows of a partition, though perhaps not
    /// tightly, or `None` if it has no such rows.
    pub fn positions(&self, partition: i32) -> Option<Range<Position>> {
        match &self.extent {
            Extent::Exact(spans) => {
                let index = spans.binary_search_by_key(&partition, |span| span.partition).ok()?;
                Some(spans[index].range())
            }
            Extent::Within { partitions, positions } => {
                partitions.contains(&partition).then(|| positions.clone())
            }
        }
    }

    /// What the file holds of each partition. Only the files that Lakebed has written say so.
    pub fn spans(&self) -> Option<&[Span]> {
        match &self.extent {
            Extent::Exact(spans) => Some(spans),
            Extent::Within { .. } => None,
        }
    }

    pub(super) fn places(self: &Arc<Self>) -> Vec<Place> {
        let place = |partition, bounds| Place { partition, bounds, file: self.clone() };
        match &self.extent {
            // A damaged tag may name a partition twice or out of order, so each is looked up.
            Extent::Exact(spans) => {
                let partitions = BTreeSet::from_iter(spans.iter().map(|span| span.partition));
                let found = |partition| Some(place(Some(partition), self.positions(partition)?));
                partitions.into_iter().filter_map(found).collect()
            }
            Extent::Within { partitions, positions } => {
                let only = Some(*partitions.start()).filter(|first| first == partitions.end());
                vec![place(only, positions.clone())]
            }
        }
    }

    pub(super) fn is_added_by(&self, add: &Add) -> bool {
        LogicalId::new(&self.log_path, self.descriptor.as_deref())
            == LogicalId::new(&add.path, add.deletion_vector.as_ref())
    }

    pub(super) fn is_removed_by(&self, remove: &Remove) -> bool {
        LogicalId::new(&self.log_path, self.descriptor.as_deref())
            == LogicalId::new(&remove.path, remove.deletion_vector.as_ref())
    }

    pub(super) fn removal(&self, now: Timestamp, data_change: bool) -> Remove {
        Remove {
            path: self.log_path.clone(),
            data_change,
            deletion_timestamp: Some(now.0 as i64),
            extended_file_metadata: Some(true),
            partition_values: Some(partition_values(self.partition)),
            size: Some(self.size as i64),
            deletion_vector: self.descriptor.as_deref().cloned(),
            ..Remove::default()
        }
    }

    /// Makes the action that adds a current table's file again, with another deletion vector.
    pub(super) fn with_vector(&self, now: Timestamp, vector: DeletionVectorDescriptor) -> Add {
        let known = self.statistics.as_deref().and_then(|json| serde_json::from_str(json).ok());
        let mut statistics: serde_json::Map<_, _> = known.unwrap_or_default();
        statistics.insert("tightBounds".to_owned(), false.into());
        let stats = Some(Value::from(statistics).to_string());
        Add { stats, deletion_vector: Some(vector), ..self.readdition(now) }
    }

    /// Makes the action that puts the file back in the table. Its statistics have only the count of
    /// rows, since the rest are not kept in memory.
    pub(super) fn readdition(&self, now: Timestamp) -> Add {
        Add {
            path: self.log_path.clone(),
            size: self.size as i64,
            partition_values: partition_values(self.partition),
            modification_time: now.0 as i64,
            stats: self.rows.map(|rows| serde_json::json!({"numRecords": rows}).to_string()),
            tags: self.spans().map(|spans| tags(spans, self.seal)),
            deletion_vector: self.descriptor.as_deref().cloned(),
            ..Add::default()
        }
    }
}
