//! A snapshot's files. Each commit makes a new snapshot while readers keep the last, so a copy
//! shares all that has not changed.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use super::DataFile;
use super::file_index::FileIndex;

#[derive(Clone, Debug, Default)]
pub(super) struct LiveFiles {
    by_log_path: RedBlackTreeMapSync<String, Arc<DataFile>>,
    pub(super) by_position: FileIndex,
    // A damaged log may give any size, so these have room for every sum.
    bytes: u128,
    rows: u128,
    rows_with_errors: u128,
}

impl LiveFiles {
    pub(super) fn get(&self, log_path: &str) -> Option<&Arc<DataFile>> {
        self.by_log_path.get(log_path)
    }

    /// In the order of their paths.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.by_log_path.values()
    }

    pub(super) fn len(&self) -> usize {
        self.by_log_path.size()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes.try_into().unwrap_or(u64::MAX)
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows.try_into().unwrap_or(u64::MAX)
    }

    pub(super) fn rows_with_errors(&self) -> u64 {
        self.rows_with_errors.try_into().unwrap_or(u64::MAX)
    }

    /// It takes the place of a file with the same path.
    pub(super) fn insert(&mut self, file: Arc<DataFile>) {
        self.remove(&file.log_path);
        self.bytes += u128::from(file.size);
        self.rows += u128::from(file.rows.unwrap_or(0));
        self.rows_with_errors += u128::from(file.rows_with_errors);
        self.by_position.insert(&file);
        self.by_log_path.insert_mut(file.log_path.clone(), file);
    }

    pub(super) fn remove(&mut self, log_path: &str) -> Option<Arc<DataFile>> {
        let file = self.get(log_path)?.clone();
        self.bytes -= u128::from(file.size);
        self.rows -= u128::from(file.rows.unwrap_or(0));
        self.rows_with_errors -= u128::from(file.rows_with_errors);
        self.by_position.remove(&file);
        self.by_log_path.remove_mut(log_path);
        Some(file)
    }
}

impl FromIterator<Arc<DataFile>> for LiveFiles {
    fn from_iter<I: IntoIterator<Item = Arc<DataFile>>>(files: I) -> Self {
        let mut live = Self::default();
        files.into_iter().for_each(|file| live.insert(file));
        live
    }
}
