//! Divides a container's entries among the cores. Each slice becomes a file of its own.

use std::sync::LazyLock;

use lakebed_formatter::SchemaChoices;
use lakebed_policies::Layout;
use lakebed_protocol::entry::StoredEntry;

use crate::container::Payloads;

/// No more files than this are made of one partition, or are under way at once.
pub(crate) const CONCURRENT_FILES: usize = 8;
/// This many bytes of entries are worth a core, and so a file, of their own.
const SLICE_BYTES: usize = 8 << 20;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Entries of one partition, with all that their rows are made from.
#[derive(Clone)]
pub(crate) struct Prepared {
    pub(crate) partition: i32,
    pub(crate) entries: Vec<StoredEntry>,
    pub(crate) has_chunks: bool,
    /// A piece of a part has these of the whole part.
    pub(crate) payloads: Payloads,
    pub(crate) choices: SchemaChoices,
    pub(crate) earlier_chunks: Vec<StoredEntry>,
}

pub(crate) fn slices_of(parts: Vec<Prepared>, layout: Layout) -> Vec<Vec<Prepared>> {
    // With more slices than cores, a slow core holds the commit up less.
    let most = (2 * *CORES - 1).min(CONCURRENT_FILES);
    match layout {
        Layout::Flat => divide(parts, most, SLICE_BYTES),
        Layout::Mirrored => {
            let most = most.div_ceil(parts.len());
            parts.into_iter().flat_map(|part| divide(vec![part], most, SLICE_BYTES)).collect()
        }
    }
}

/// Makes at most `most` slices of about one size, and of about `least_bytes` or more. A part with
/// chunks stays whole, since a message can only be decoded where all its chunks meet.
fn divide(parts: Vec<Prepared>, most: usize, least_bytes: usize) -> Vec<Vec<Prepared>> {
    let all_bytes: usize = parts.iter().map(Prepared::bytes).sum();
    let count = (all_bytes / least_bytes).clamp(1, most);
    let mut slices: Vec<Vec<_>> = Vec::new();
    let mut room = 0;
    for part in parts {
        let mut rest = Some(part);
        while let Some(mut piece) = rest.take() {
            if slices.is_empty() || (room == 0 && slices.len() < count) {
                slices.push(Vec::new());
                room = all_bytes.div_ceil(count);
            }
            if slices.len() < count {
                rest = piece.split_after(room);
                room = room.saturating_sub(piece.bytes());
            }
            let last = slices.len() - 1;
            slices[last].push(piece);
        }
    }
    slices
}

impl Prepared {
    fn bytes(&self) -> usize {
        self.entries.iter().map(|entry| entry.bytes.len()).sum()
    }

    /// Keeps the entries that begin within the first `bytes`, and returns any others.
    fn split_after(&mut self, bytes: usize) -> Option<Self> {
        let mut seen = 0;
        let first_other = self.entries.iter().position(|entry| {
            seen += entry.bytes.len();
            seen - entry.bytes.len() >= bytes.max(1)
        });
        let entries = self.entries.split_off(first_other.filter(|_| !self.has_chunks)?);
        Some(Self { entries, choices: self.choices.clone(), earlier_chunks: Vec::new(), ..*self })
    }
}

#[cfg(test)]
mod tests {
    use lakebed_protocol::Position;

    use super::*;

    #[test]
    fn slices_have_every_entry_in_order_and_are_about_one_size() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let has_chunks = seed % 5 == 0;
            let part = |partition| Prepared {
                partition,
                entries: (0..random.u64(1..40))
                    .map(|id| (Position::new(1, id), vec![0; random.usize(..=100)]))
                    .map(|(position, bytes)| StoredEntry::whole(position, bytes.into()))
                    .collect(),
                has_chunks,
                payloads: Payloads::default(),
                choices: SchemaChoices::new(),
                earlier_chunks: Vec::new(),
            };
            let parts: Vec<_> = (0..1 + seed as i32 % 4).map(part).collect();
            let ids = |parts: &[Prepared]| -> Vec<_> {
                let of = |part: &Prepared| (part.partition, part.entries.clone());
                let with = |(partition, entries): (i32, Vec<StoredEntry>)| {
                    entries.into_iter().map(move |entry| (partition, entry))
                };
                parts.iter().map(of).flat_map(with).collect()
            };
            let bytes = |parts: &[Prepared]| parts.iter().map(Prepared::bytes).sum::<usize>();
            let most = random.usize(1..=4);
            let slices = divide(parts.clone(), most, 500);

            let pieces = slices.concat();
            assert_eq!(ids(&pieces), ids(&parts), "seed {seed}");
            assert!(pieces.iter().all(|piece| !piece.entries.is_empty()), "seed {seed}");
            if has_chunks {
                assert_eq!(pieces.len(), parts.len(), "seed {seed}");
                continue;
            }
            let count = (bytes(&parts) / 500).clamp(1, most);
            assert_eq!(slices.len(), count, "seed {seed}");
            let is_even = |slice: &Vec<_>| bytes(slice) <= bytes(&parts) / count + 101;
            assert!(slices.iter().all(is_even), "seed {seed}");
        }
    }
}
