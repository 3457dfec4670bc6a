//! All that is done to one topic's table, for a standalone server and an attached one alike.
//!
//! The [`Driver`] decides when each job runs, and keeps the topic's status. Its [`Host`] has the
//! entries. The jobs are the [`Offloader`], which moves entries into the table exactly once;
//! [`Upkeep`], which keeps the table in shape; the proofs of files before a release, of other
//! engines' rewrites (`foreign`) and of old files (`scrub`); `repair`; `retype`; `forget`; the `current` table; and the publication
//! of Iceberg's metadata.
//!
//! The offloader keeps no position of its own. Each round asks the table what it wants next, so a
//! crash, a lost reply and a second writer all end the same way: by going on from there.

mod container;
mod current;
mod driver;
mod error;
mod foreign;
mod forget;
mod offloader;
mod ranges;
mod repair;
mod retype;
mod rewriter;
mod scrub;
mod slices;
mod source;
mod upkeep;
mod writer;

pub use driver::{
    ControlChange, ControlStore, Controls, Driver, Host, HostError, RetypeState, RetypeStatus,
    Status, Supervisor,
};
pub use error::{Error, Result};
pub use forget::{
    Erasure, Extent, Forget, ForgetAnswer, ForgetStatus, Place, PlaceStatus, RequestStatus,
};
pub use offloader::{Offloader, Round};
pub use repair::{ChangedRows, Copies, Repair, Repaired};
pub use retype::RetypeProgress;
pub use source::{CommitGuard, Source};
pub use upkeep::Upkeep;
