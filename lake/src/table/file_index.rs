//! Finds a table's files by position and by time, without a look at each.
//!
//! The files of each partition lie in the order of their first positions, in blocks. A block knows
//! how far its files reach, so a search passes over it whole, even where another engine has left
//! files that overlap. A copy of the index shares its blocks.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use lakebed_protocol::Position;

use super::DataFile;

/// A block that passes this many places is cut in two.
const BLOCK_PLACES: usize = 512;

#[derive(Clone, Debug, Default)]
pub(super) struct FileIndex {
    /// The blocks are in order, and none is empty.
    blocks: Vec<Arc<Block>>,
}

/// What one file has of one partition.
#[derive(Clone, Debug)]
pub(super) struct Place {
    /// This is `None` for a file that may have several partitions, and does not say which.
    pub(super) partition: Option<i32>,
    pub(super) bounds: Range<Position>,
    pub(super) file: Arc<DataFile>,
}

#[derive(Clone, Debug, Default)]
struct Block {
    places: Vec<Place>,
    /// No place ends after this.
    end: Position,
    /// No file has a row that was published after this.
    latest_millis: i64,
}

impl Place {
    fn order(&self) -> impl Ord + use<'_> {
        (self.partition, self.bounds.start, &self.file.log_path)
    }
}

impl Block {
    fn first(&self) -> &Place {
        &self.places[0]
    }

    fn last(&self) -> &Place {
        &self.places[self.places.len() - 1]
    }

    fn of(places: Vec<Place>) -> Self {
        let end = places.iter().map(|place| place.bounds.end).max().unwrap_or_default();
        let times = places.iter().map(|place| *place.file.publish_millis.end());
        Self { end, latest_millis: times.max().unwrap_or_default(), places }
    }
}

impl FileIndex {
    pub(super) fn insert(&mut self, file: &Arc<DataFile>) {
        for place in file.places() {
            let Some(index) = self.block_for(&place) else {
                self.blocks.push(Block::of(vec![place]).into());
                continue;
            };
            let block = Arc::make_mut(&mut self.blocks[index]);
            block.end = block.end.max(place.bounds.end);
            block.latest_millis = block.latest_millis.max(*file.publish_millis.end());
            let at = block.places.partition_point(|other| other.order() < place.order());
            block.places.insert(at, place);
            if block.places.len() > BLOCK_PLACES {
                let later = Block::of(block.places.split_off(BLOCK_PLACES / 2));
                *block = Block::of(std::mem::take(&mut block.places));
                self.blocks.insert(index + 1, later.into());
            }
        }
    }

    /// A block keeps the reach that it had, which costs at worst a search of it in vain.
    pub(super) fn remove(&mut self, file: &Arc<DataFile>) {
        for place in file.places() {
            let Some(index) = self.block_for(&place) else { return };
            let places = &mut Arc::make_mut(&mut self.blocks[index]).places;
            if let Ok(at) = places.binary_search_by(|other| other.order().cmp(&place.order())) {
                places.remove(at);
            }
            if places.is_empty() {
                self.blocks.remove(index);
            }
        }
    }

    /// No file has a row that was published after this.
    pub(super) fn latest_millis(&self) -> Option<u64> {
        self.blocks.iter().map(|block| block.latest_millis.max(0) as u64).max()
    }

    /// The places that may have rows of `range` which were published at `millis` or later, in the
    /// order of their starts.
    pub(super) fn find(
        &self,
        partition: i32,
        range: Range<Position>,
        millis: i64,
    ) -> impl Iterator<Item = &Place> {
        let own = self.find_among(Some(partition), range.clone(), millis);
        let shared = self.find_among(None, range, millis);
        own.merge_by(
            shared.filter(move |place| place.file.positions(partition).is_some()),
            |own, shared| own.bounds.start <= shared.bounds.start,
        )
    }

    fn find_among(
        &self,
        partition: Option<i32>,
        Range { start, end }: Range<Position>,
        millis: i64,
    ) -> impl Iterator<Item = &Place> {
        let is_before_end =
            move |place: &Place| (place.partition, place.bounds.start) < (partition, end);
        let first = self.blocks.partition_point(|block| block.last().partition < partition);
        self.blocks[first..]
            .iter()
            .take_while(move |block| is_before_end(block.first()))
            .filter(move |block| start < block.end && millis <= block.latest_millis)
            .flat_map(|block| &block.places)
            .take_while(move |place| is_before_end(place))
            .filter(move |place| {
                place.partition == partition
                    && start < place.bounds.end
                    && millis <= *place.file.publish_millis.end()
            })
    }

    fn block_for(&self, place: &Place) -> Option<usize> {
        let last = self.blocks.len().checked_sub(1)?;
        Some(self.blocks[..last].partition_point(|block| block.last().order() < place.order()))
    }
}

#[cfg(test)]
mod tests {
    use deltalake::kernel::Add;
    use serde_json::json;

    use super::*;

    /// Its statistics name one partition or two, as those of another engine's flat file may.
    fn random_file(number: usize, random: &mut fastrand::Rng) -> Arc<DataFile> {
        let partition = random.i32(0..3);
        let first = random.u64(..5000);
        let length = if random.u8(..50) == 0 { 2000 } else { 5 };
        let bound = |partition: i32, entry: u64| {
            let time = chrono::DateTime::from_timestamp_millis(entry as i64).unwrap().to_rfc3339();
            json!({"__partition": partition, "__ledger_id": 1, "__entry_id": entry, "__publish_time": time})
        };
        let statistics = json!({
            "minValues": bound(partition, first),
            "maxValues": bound(partition + random.i32(0..2), first + random.u64(..length)),
            "nullCount": {"__publish_time": 0},
        });
        let add =
            Add { path: number.to_string(), stats: Some(statistics.to_string()), ..Add::default() };
        Arc::new(DataFile::new(&"t".into(), add, 0))
    }

    fn check(index: &FileIndex, files: &[Arc<DataFile>], random: &mut fastrand::Rng) -> usize {
        let partition = random.i32(0..4);
        let start = random.u64(..5000);
        let range = Position::new(1, start)..Position::new(1, start + random.u64(..1000));
        let millis = random.i64(0..3000);
        let found: Vec<_> = index.find(partition, range.clone(), millis).collect();
        assert!(found.is_sorted_by_key(|place| place.bounds.start));
        let matches = |file: &&Arc<DataFile>| {
            let overlaps = |own: Range<Position>| own.start < range.end && range.start < own.end;
            file.positions(partition).is_some_and(overlaps) && millis <= *file.publish_millis.end()
        };
        let expected = files.iter().filter(matches).map(|file| &file.log_path).sorted();
        assert!(found.iter().map(|place| &place.file.log_path).sorted().eq(expected));
        found.len()
    }

    #[test]
    fn it_finds_what_a_scan_finds_and_a_copy_stays_as_it_was() {
        for seed in 0..3 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut index = FileIndex::default();
            let mut files = Vec::new();
            let mut copies = Vec::new();
            for step in 0..6000 {
                if step < 4000 && random.u8(..4) > 0 {
                    files.push(random_file(step, &mut random));
                    index.insert(&files[files.len() - 1]);
                } else if !files.is_empty() {
                    index.remove(&files.swap_remove(random.usize(..files.len())));
                }
                if step % 200 == 0 {
                    copies.push((index.clone(), files.clone()));
                }
            }
            let mut found = 0;
            for (index, files) in &copies {
                found += (0..10).map(|_| check(index, files, &mut random)).sum::<usize>();
            }
            assert!(found > 1000, "seed {seed}");
        }
    }
}
