//! Which partition a message goes to.

use crate::Result;

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Routing")]
pub(super) struct RoutingFlags {
    /// [default: key where there are keys, and else round-robin]
    #[arg(long, value_name = "MODE")]
    pub(super) routing: Option<Routing>,
    /// Send all to this one [default for single: any]
    #[arg(long, value_name = "INDEX")]
    pub(super) partition: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Routing {
    /// A batch to each partition in turn, whatever the keys
    RoundRobin,
    /// By the key's hash, as the Java and Go clients do. Without a key, round robin
    Key,
    /// All to one partition
    Single,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Router {
    pub(super) mode: Routing,
    partitions: usize,
    current: usize,
}

impl RoutingFlags {
    /// `seed` chooses the first partition, so that short runs do not all fill the same.
    pub(super) fn router(&self, partitions: usize, has_keys: bool, seed: usize) -> Result<Router> {
        let mode = match (self.routing, self.partition) {
            (_, Some(index)) if index >= partitions => {
                return Err(format!("there is no partition {index}, of {partitions}").into());
            }
            (None | Some(Routing::Single), Some(_)) => Routing::Single,
            (_, Some(_)) => return Err("--partition goes only with --routing single".into()),
            (Some(Routing::Key), _) if !has_keys => {
                return Err("--routing key needs --key-field or --key".into());
            }
            (Some(mode), None) => mode,
            (None, None) if has_keys => Routing::Key,
            (None, None) => Routing::RoundRobin,
        };
        Ok(Router { mode, partitions, current: self.partition.unwrap_or(seed % partitions) })
    }
}

impl Router {
    pub(super) fn partition_for(&self, key: Option<&str>) -> usize {
        match key.filter(|_| self.mode == Routing::Key) {
            Some(key) => java_hash(key) as usize % self.partitions,
            None => self.current,
        }
    }

    pub(super) fn note_batch_end(&mut self, partition: usize) {
        if self.mode != Routing::Single && partition == self.current {
            self.current = (self.current + 1) % self.partitions;
        }
    }
}

/// `String.hashCode`, without its sign bit.
fn java_hash(key: &str) -> u32 {
    let step = |hash: u32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    key.encode_utf16().fold(0, step) & i32::MAX as u32
}
