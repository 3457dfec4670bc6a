use std::fmt;

use serde::{Deserialize, Serialize};

/// A place in a partition. As an id it names an entry; as a bound it lies just before that entry,
/// whether or not the entry exists. Both numbers fit 63 bits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    pub ledger: u64,
    pub entry: u64,
}

impl Position {
    pub const START: Self = Self::new(0, 0);
    pub const END: Self = Self::new(i64::MAX as u64, i64::MAX as u64);

    pub const fn new(ledger: u64, entry: u64) -> Self {
        Self { ledger, entry }
    }

    /// The bound just after this entry.
    pub const fn next(self) -> Self {
        Self::new(self.ledger, self.entry + 1)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.ledger, self.entry)
    }
}
