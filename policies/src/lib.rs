//! Settings, and the pure decisions that follow from them: what is due, and what is released.

mod compatibility;
mod offload;
#[cfg(test)]
mod tests;
mod units;

use std::time::Duration;

pub use compatibility::Compatibility;
pub use offload::{DeletionLag, Threshold};
use serde::{Deserialize, Serialize};
pub use units::{
    InvalidQuantity, parse_duration, parse_signed_duration, parse_signed_size, parse_size,
};

/// Pulsar's value for a threshold that is not set.
pub const UNSET: i64 = -1;

/// What one topic, one namespace or the server has set, in Pulsar's units.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policies {
    pub offload_threshold_bytes: Option<i64>,
    pub offload_threshold_seconds: Option<i64>,
    /// Negative keeps the warm copy for good.
    pub deletion_lag_millis: Option<i64>,
    pub commit_interval_millis: Option<u64>,
    pub container_bytes: Option<u64>,
    pub schema_compatibility: Option<Compatibility>,
    /// Whether producers may add schemas.
    pub allows_schema_auto_update: Option<bool>,
    /// Whether a topic that has a schema refuses producers that have none.
    pub is_schema_enforced: Option<bool>,
}

/// The settings in force for one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effective {
    pub threshold: Threshold,
    pub deletion_lag: DeletionLag,
    pub commit_interval: Duration,
    pub container_bytes: usize,
    pub schema_compatibility: Compatibility,
    pub allows_schema_auto_update: bool,
    pub is_schema_enforced: bool,
}

impl Effective {
    /// Takes each setting from the first of `levels`, narrowest first, that has it.
    pub fn resolve(levels: &[&Policies]) -> Self {
        let lag = first(levels, |level| level.deletion_lag_millis);
        Self {
            threshold: first(levels, Threshold::of).unwrap_or(Threshold::OFF),
            deletion_lag: lag.map_or(DeletionLag::DEFAULT, DeletionLag::from_millis),
            commit_interval: Duration::from_millis(
                first(levels, |level| level.commit_interval_millis).unwrap_or(10_000),
            ),
            container_bytes: first(levels, |level| level.container_bytes).unwrap_or(64 << 20)
                as usize,
            schema_compatibility: first(levels, |level| level.schema_compatibility)
                .unwrap_or(Compatibility::Full),
            allows_schema_auto_update: first(levels, |level| level.allows_schema_auto_update)
                .unwrap_or(true),
            is_schema_enforced: first(levels, |level| level.is_schema_enforced).unwrap_or(false),
        }
    }
}

fn first<T>(levels: &[&Policies], setting: fn(&Policies) -> Option<T>) -> Option<T> {
    levels.iter().find_map(|level| setting(level))
}

/// When an open ledger is closed, and another begun.
#[derive(Clone, Copy, Debug)]
pub struct Rollover {
    pub max_entries: u64,
    pub max_bytes: u64,
    pub max_age: Duration,
}

impl Default for Rollover {
    fn default() -> Self {
        Self { max_entries: 1_000_000, max_bytes: 256 << 20, max_age: Duration::from_hours(4) }
    }
}

impl Rollover {
    pub fn is_due(&self, entries: u64, bytes: u64, age: Duration) -> bool {
        entries >= self.max_entries || bytes >= self.max_bytes || age >= self.max_age
    }
}
