//! The table driver: the loops that run a topic's jobs, its controls, and its status.
//!
//! Rows become safe in this order: the commit, the note of which table it is, the confirmation, the
//! proof, and only then the host's release. A crash between any two leaves the host's copy in place.

mod controls;
mod current_loop;
mod drain;
mod forget_loop;
mod forget_request;
mod holdings;
mod host;
mod iceberg;
mod offload_loop;
mod outside_catalogs;
mod outside_deletions;
mod proof_loop;
mod proving;
mod repairing;
mod retyping;
mod schema_files;
mod settling;
mod status;
mod supervisor;
mod upkeep_loop;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use current_loop::Following;
pub use host::{ControlChange, ControlStore, Controls, Host, HostError};
use iceberg::Subject;
use lakebed_lake::{Cure, Table};
use lakebed_platform::{Platform, Timestamp};
use lakebed_reader::{ColdTier, TableReader};
use parking_lot::{Mutex, RwLock};
use proof_loop::Proofs;
use proving::Releases;
use retyping::Retypes;
pub use retyping::{RetypeState, RetypeStatus};
pub use status::Status;
pub use supervisor::Supervisor;
use tokio::sync::Notify;

use crate::Error;

/// Drives one topic's table. `E` is its host's error type.
///
/// It keeps no reference to its [`Host`], so the host's own parts may keep one to the driver.
#[derive(Debug)]
pub struct Driver<E> {
    platform: Platform,
    control_store: Arc<dyn ControlStore<E>>,
    tables: RwLock<Arc<ColdTier>>,
    /// Held while the controls are changed, or applied to the tables. Otherwise a step that has
    /// just found the topic running could undo a pause.
    controlling: tokio::sync::Mutex<()>,
    supervisor: Supervisor<Job, E>,
    pace: Mutex<Pace>,
    releases: Mutex<Releases>,
    /// Held during a pass of proofs and during a mend, so that nothing is released meanwhile on the
    /// word of a file that is being replaced.
    proofs: tokio::sync::Mutex<Proofs>,
    /// Held during a repair, since two would each read the whole table.
    repairing: tokio::sync::Mutex<()>,
    /// Held during a round, and while a repair makes the log say what the table has.
    round_allowed: tokio::sync::Mutex<()>,
    /// Held during a pass of upkeep and during a step of a retype or of forgetting. Of two that replaced the same
    /// file, one would have worked in vain.
    rewriting: tokio::sync::Mutex<()>,
    retypes: Mutex<Retypes>,
    /// Held during a pass over the current table.
    following: tokio::sync::Mutex<Following>,
    current_table: RwLock<Option<Arc<Table>>>,
    /// Whether the policy is off, and the lake is known to have no current table.
    has_no_current_table: AtomicBool,
    /// Whether this process carries out requests to forget although another does the upkeep.
    is_asked_to_forget: AtomicBool,
    forget_wanted: Notify,
    round_wanted: Notify,
    proof_wanted: Notify,
    release_wanted: Notify,
    upkeep_wanted: Notify,
    count_wanted: Notify,
    retype_wanted: Notify,
    /// Tells the outside catalogs' job for each table that there may be new Iceberg metadata.
    published: [Notify; Subject::ALL.len()],
    /// Cuts short the wait after a failed step.
    retry_wanted: Notify,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Offload,
    Proof,
    /// A consumer's read of the host's own copy.
    Read,
    Upkeep,
    Retype,
    Forget,
    Current,
    Iceberg(Subject),
    OutsideCatalogs(Subject),
}

#[derive(Clone, Copy, Debug, Default)]
struct Pace {
    caught_up: Timestamp,
    keeps_failing: bool,
    /// What the host has announced since the last round was due.
    new_bytes: usize,
}

impl<E: HostError> Driver<E> {
    /// Nothing is done to the table before [`Self::run`].
    pub async fn open(
        platform: Platform,
        control_store: Arc<dyn ControlStore<E>>,
    ) -> Result<Self, E> {
        let tables = control_store.open_tables().await?;
        tables.table().set_paused(control_store.controls().is_paused).await;
        Ok(Self {
            proofs: Proofs::new(platform.clock.instant()).into(),
            platform,
            control_store,
            supervisor: Supervisor::new(tables.table().topic().clone()),
            tables: RwLock::new(tables),
            controlling: Default::default(),
            pace: Mutex::default(),
            releases: Mutex::default(),
            repairing: Default::default(),
            round_allowed: Default::default(),
            rewriting: Default::default(),
            retypes: Mutex::default(),
            following: Default::default(),
            current_table: RwLock::default(),
            has_no_current_table: AtomicBool::new(false),
            is_asked_to_forget: AtomicBool::new(false),
            forget_wanted: Notify::new(),
            round_wanted: Notify::new(),
            proof_wanted: Notify::new(),
            release_wanted: Notify::new(),
            upkeep_wanted: Notify::new(),
            count_wanted: Notify::new(),
            retype_wanted: Notify::new(),
            published: Default::default(),
            retry_wanted: Notify::new(),
        })
    }

    /// Runs every job, and tries each again after any failure. It returns only once another server
    /// has taken over the lake. Dropping it is as safe as a crash.
    pub async fn run(&self, host: &impl Host<E>) {
        tokio::select! {
            biased;
            () = self.secure_schemas_and_offload(host) => {}
            () = self.keep_proving(host) => {}
            () = self.keep_table_in_shape(host) => {}
            () = self.count_replaced_files_when_wanted(host) => {}
            () = self.keep_retyping(host) => {}
            () = self.keep_forgetting(host) => {}
            () = self.keep_current_table(host) => {}
            () = self.keep_publishing(host, Subject::Topic) => {}
            () = self.keep_publishing(host, Subject::Current) => {}
            () = self.keep_catalogs_current(host, Subject::Topic) => {}
            () = self.keep_catalogs_current(host, Subject::Current) => {}
        }
    }

    /// The topic's tables. The newest may be another after any wait.
    pub fn tables(&self) -> Arc<ColdTier> {
        self.tables.read().clone()
    }

    pub fn is_paused(&self) -> bool {
        self.control_store.controls().is_paused
    }

    pub fn status(&self) -> Status<E> {
        let is_paused = self.is_paused();
        let pace = *self.pace.lock();
        let round_error = self.supervisor.error(Job::Offload);
        let cure = round_error.as_ref().and_then(|error| error.kind().cure());
        let needs_operator = cure.is_some_and(|cure| cure != Cure::Retry);
        let others = [Job::Proof, Job::Read].map(|job| self.supervisor.error(job));
        let errors = round_error.clone().into_iter().chain(others.into_iter().flatten());
        Status {
            is_paused,
            // The first halt is shown, or else the first error.
            offload_error: errors
                .chain(self.first_finding())
                .min_by_key(|error| error.kind().cure().is_none()),
            upkeep_error: [Job::Upkeep, Job::Retype, Job::Forget, Job::Current]
                .into_iter()
                .chain(Subject::ALL.map(Job::Iceberg))
                .chain(Subject::ALL.map(Job::OutsideCatalogs))
                .find_map(|job| self.supervisor.error(job)),
            is_stalled: is_paused || needs_operator || pace.keeps_failing,
            caught_up: pace.caught_up,
            has_round_failed: round_error.is_some(),
        }
    }

    fn halt_of_offload(&self) -> Option<Arc<E>> {
        self.status().offload_error.filter(|error| error.kind().cure().is_some())
    }

    fn first_finding(&self) -> Option<Arc<E>> {
        let tables = self.tables();
        let finding =
            readers(&tables).find_map(|reader| reader.findings().all().into_iter().next())?;
        let error = Error::Read(lakebed_reader::Error::Shared(finding.error));
        Some(self.supervisor.as_halt_if_damage(Arc::new(error.into())))
    }

    /// Shows a halt that the host has found while it opened the topic.
    pub fn report_halt(&self, error: Arc<E>) {
        self.supervisor.fail(Job::Offload, error);
    }

    /// Halts the topic for damage in the host's own copy, at which a consumer waits.
    pub fn report_damage(&self, error: Arc<E>) {
        self.supervisor.fail(Job::Read, error);
    }

    /// Ends the halt of [`Self::report_damage`], for a host that has mended its own copy.
    pub fn withdraw_damage(&self) {
        self.supervisor.forget(Job::Read);
    }

    /// Asks for a round before its time.
    pub fn request_round(&self) {
        self.round_wanted.notify_one();
    }

    /// Counts entries that have arrived, and asks for a round once they would fill a container.
    pub fn announce(&self, bytes: usize, container_bytes: usize) {
        let new_bytes = &mut self.pace.lock().new_bytes;
        *new_bytes = new_bytes.saturating_add(bytes);
        if *new_bytes >= container_bytes {
            self.request_round();
        }
    }

    /// Asks for a pass of upkeep before its time.
    pub fn request_upkeep(&self) {
        self.upkeep_wanted.notify_one();
    }

    /// Has offload act at once on new policies or controls, even while it waits after a failure.
    pub fn wake(&self) {
        self.retry_wanted.notify_waiters();
        self.request_round();
        self.proof_wanted.notify_one();
        self.forget_wanted.notify_one();
    }

    /// After a panic, the handle's picture of the log may be half changed, so it is read again.
    async fn recover_from_panic(&self, job: Job) -> bool {
        let cure = self.supervisor.error(job).and_then(|error| error.kind().cure());
        let has_panicked = cure == Some(Cure::Retry);
        if has_panicked {
            self.tables().table().forget_log().await;
        }
        has_panicked
    }
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Offload => "offload",
            Self::Proof => "proof",
            Self::Read => "a read",
            Self::Upkeep => "upkeep",
            Self::Retype => "retype",
            Self::Forget => "forgetting",
            Self::Current => "round of the current table",
            Self::Iceberg(_) => "publication for Iceberg",
            Self::OutsideCatalogs(_) => "update of a catalog",
        })
    }
}

/// The readers of all of a topic's tables that are not lost, the newest first.
fn readers(tables: &ColdTier) -> impl Iterator<Item = &TableReader> {
    let earlier = tables.earlier().iter().filter(|(earlier, _)| !earlier.is_lost);
    std::iter::once(tables.newest()).chain(earlier.map(|(_, reader)| reader))
}

fn from_lake<E: HostError>(error: lakebed_lake::Error) -> E {
    Error::from(error).into()
}
