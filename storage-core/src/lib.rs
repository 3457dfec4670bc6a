//! An embedded bookie: append-only ledgers of opaque entries, and a small journalled store for
//! its caller's metadata. `docs/internals/storage-format.md` describes every file.
//!
//! An entry goes to the journal, then the write cache, then an entry log and the index. Its append
//! is answered after the first two steps.

mod appender;
mod ballast;
mod bookie;
mod collector;
mod encoding;
mod entry_log;
mod error;
mod flusher;
mod folders;
mod index;
mod inspection;
mod journal;
mod ledger;
mod logs;
mod metadata;
mod records;
mod recovery;
mod run;
mod settings;
mod space;
mod stats;
mod store;
#[cfg(test)]
mod tests;
mod write_cache;
mod write_guard;

pub use bookie::Bookie;
pub use collector::Collected;
pub use error::{Error, Result};
pub use folders::FolderState;
pub use inspection::{Damage, Inspection};
pub use ledger::{LedgerReader, LedgerWriter};
pub use metadata::{MetadataBatch, MetadataStore};
pub use settings::{Collection, Compaction, Settings};
pub use space::Room;
pub use stats::{FolderStats, Stats};

/// A ledger's id is chosen by the caller, who never uses one twice.
pub type LedgerId = u64;

/// Entries' ids count from 0 in each ledger.
pub type EntryId = u64;
