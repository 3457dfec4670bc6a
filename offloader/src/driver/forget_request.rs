//! Takes a request to forget, and tells how the requests fare.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use lakebed_lake::{ForgetCounts, ForgetRequest, Snapshot};
use lakebed_policies::CurrentMode;
use lakebed_protocol::Position;
use lakebed_reader::{ColdTier, Found, Haystack, LooseEntries, SNAPSHOT_AGE};

use super::{Driver, Host, HostError, Job, from_lake, readers};
use crate::Error;
use crate::current::first_table;
use crate::forget::{Erasure, Extent, Forget, ForgetAnswer, ForgetStatus, Place, RequestStatus};
use crate::ranges::Ranges;

/// Every reader holds the positions of these in memory.
const MAX_HIDDEN_MESSAGES: u64 = 20_000_000;
/// The table is looked at this often while a request waits for the topic's last entries.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// That wait fails once the table has got nothing for this many commit intervals, and this long besides.
const INTERVALS_OF_PATIENCE: u32 = 3;
const LEAST_PATIENCE: Duration = Duration::from_secs(60);
/// A process that is asked for the status joins the work on a request of this many commit intervals,
/// since the one that has taken it may have ended.
const INTERVALS_UNTIL_JOINING: u32 = 12;

const OUT_OF_REACH: [&str; 3] = [
    "older versions of objects, if the bucket keeps any",
    "backups and snapshots of disks or of the lake",
    "what consumers and other engines have copied",
];

const CARRIED_VALUES: &str =
    "in the current table, a large value that a later change by Debezium has left as it was";

/// What a request has to search, and what no search can find.
struct Survey {
    haystack: Haystack,
    out_of_reach: Vec<String>,
    /// Some of the topic's messages have expired, or their rows are deleted or lost.
    may_lack_rows: bool,
}

impl<E: HostError> Driver<E> {
    /// Once this returns, no process of this lake serves the messages. `loose` has the entries that the
    /// host may keep although the table has lost their rows.
    pub async fn forget(
        &self,
        host: &impl Host<E>,
        forget: Forget,
        loose: Option<Arc<dyn LooseEntries>>,
    ) -> Result<ForgetAnswer, E> {
        self.supervised("request to forget", Box::pin(self.take_request(host, forget, loose))).await
    }

    pub async fn forget_status(&self, host: &impl Host<E>) -> Result<ForgetStatus, E> {
        let table = self.tables().table().clone();
        let folder = table.forget_requests();
        let progress = folder.progress().await.map_err(from_lake::<E>)?;
        let requests = folder.after(&progress, 0).await.map_err(from_lake::<E>)?;

        // The log lacks a request whose process has ended just after it was stored.
        let counts = progress.counts();
        table.hear_of_forgetting(counts);
        let now = self.platform.clock.now();
        let patience = host.policies().commit_interval * INTERVALS_UNTIL_JOINING;
        let is_overdue = |one: &ForgetRequest| {
            one.number > counts.complete && now.since(one.requested_at) > patience
        };
        self.is_asked_to_forget.fetch_or(requests.iter().any(is_overdue), Ordering::Relaxed);

        let places = self.places(host);
        let error = self.halt_of_offload().or_else(|| self.supervisor.error(Job::Forget));
        let has_current_table = host.policies().current_table != CurrentMode::Off;
        let carried = has_current_table.then_some(&CARRIED_VALUES);
        let out_of_reach = host.out_of_reach().iter().chain(carried).chain(&OUT_OF_REACH);
        Ok(ForgetStatus {
            requests: requests
                .into_iter()
                .map(|one| RequestStatus::new(one, &progress, &places))
                .collect(),
            out_of_reach: out_of_reach.map(|text| (*text).to_owned()).collect(),
            paused: self.is_paused(),
            last_error: error.filter(|_| counts.is_pending()).map(|error| error.to_string()),
        })
    }

    /// In the order in which they are cleared.
    pub(super) fn places(&self, host: &impl Host<E>) -> Vec<Place> {
        let mut places = [host.places(), &[Place::Table, Place::TableHistory]].concat();
        places.extend((!self.tables().earlier().is_empty()).then_some(Place::EarlierTables));
        places.push(Place::CurrentTable);
        places
    }

    async fn take_request(
        &self,
        host: &impl Host<E>,
        forget: Forget,
        loose: Option<Arc<dyn LooseEntries>>,
    ) -> Result<ForgetAnswer, E> {
        host.check_ready().await?;
        self.follow_controls().await?;
        self.check_offload_goes_on()?;
        let tables = self.tables();
        let table = tables.table();
        if table.writable_snapshot().await.map_err(from_lake::<E>)?.is_append_only() {
            return Err(Error::ForgetInAppendOnly.into());
        }

        let requested_at = self.platform.clock.now();
        let extents = host.make_all_due().await?;
        let bounds = |bound: fn(&Extent) -> Option<Position>| {
            BTreeMap::from_iter(extents.iter().filter_map(|(at, own)| Some((*at, bound(own)?))))
        };
        let mut request = ForgetRequest {
            requested_by: forget.requested_by.clone(),
            requested_at,
            ends: bounds(|extent| Some(extent.end)),
            backlogs: bounds(|extent| extent.backlog_start),
            ..ForgetRequest::default()
        };
        let found = loop {
            self.wait_for_offload(host, &request.ends).await?;
            let survey = self.survey(host, &tables, &request.ends).await?;
            request.out_of_reach = survey.out_of_reach;
            request.follows_deletions = survey.may_lack_rows;
            let haystack = Haystack { loose: loose.clone(), ..survey.haystack };
            let found =
                forget.sql.search(haystack, forget.selection.clone()).await.map_err(Error::from)?;
            // Another engine may have overwritten a commit, whose rows the search has then missed.
            let searched = table.rechecked_snapshot().await.map_err(from_lake::<E>)?;
            if self.has_all_before(host, &searched, &request.ends).await? {
                break found;
            }
        };
        request.messages = found.messages;
        request.out_of_reach.extend(unreached(&found));
        let mut answer = ForgetAnswer {
            number: None,
            messages: found.messages,
            out_of_reach: request.out_of_reach.clone(),
        };
        if forget.is_dry_run {
            return Ok(answer);
        }

        let hidden = table.hidden(Duration::MAX).await.map_err(from_lake::<E>)?;
        if hidden.rows.count() + found.rows.count() > MAX_HIDDEN_MESSAGES {
            return Err(Error::TooMuchToForget(MAX_HIDDEN_MESSAGES).into());
        }
        host.prepare_commit().await.map_err(Error::from)?;
        let requests = table.forget_requests();
        let number = requests.add(request.clone(), &found.rows, hidden.counts.asked).await;
        let number = number.map_err(from_lake::<E>)?;
        answer.number = Some(number);
        self.platform.crash_points.pass("forget/stored").map_err(Error::from)?;

        table.hear_of_forgetting(ForgetCounts { asked: number, complete: 0 });
        self.is_asked_to_forget.store(true, Ordering::Relaxed);
        self.forget_wanted.notify_one();
        host.withhold(&Erasure::new(number, &[request], Arc::new(found.rows.into()))).await?;
        table.announce_forgetting().await.map_err(from_lake::<E>)?;
        // Other processes go on with a snapshot for this long.
        self.platform.clock.sleep(SNAPSHOT_AGE).await;
        Ok(answer)
    }

    fn check_offload_goes_on(&self) -> Result<(), E> {
        if self.is_paused() {
            return Err(from_lake(lakebed_lake::Error::Paused(
                self.tables().table().topic().to_string(),
            )));
        }
        self.halt_of_offload()
            .map_or(Ok(()), |halt| Err(Error::OffloadStands(halt.to_string()).into()))
    }

    /// The search reads tables alone, so they must first have all that the topic has.
    async fn wait_for_offload(
        &self,
        host: &impl Host<E>,
        ends: &BTreeMap<i32, Position>,
    ) -> Result<(), E> {
        let clock = &self.platform.clock;
        let patience = host.policies().commit_interval * INTERVALS_OF_PATIENCE + LEAST_PATIENCE;
        let mut last_progress = (Vec::new(), clock.instant());
        self.request_round();
        loop {
            let table = self.tables().table().writable_snapshot().await.map_err(from_lake::<E>)?;
            if self.has_all_before(host, &table, ends).await? {
                return Ok(());
            }
            self.check_offload_goes_on()?;
            let reached =
                ends.iter().map(|(partition, end)| table.wanted(*partition).start.min(*end));
            let reached: Vec<_> = reached.collect();
            if reached != last_progress.0 {
                last_progress = (reached, clock.instant());
            } else if clock.instant() - last_progress.1 > patience {
                let error = self.status().offload_error.map(|error| error.to_string());
                let lack =
                    || format!("the table has not got the topic's last entries in {patience:?}");
                return Err(Error::OffloadStands(error.unwrap_or_else(lack)).into());
            }
            clock.sleep(LOOK_INTERVAL).await;
        }
    }

    async fn has_all_before(
        &self,
        host: &impl Host<E>,
        table: &Snapshot,
        ends: &BTreeMap<i32, Position>,
    ) -> Result<bool, E> {
        let lacking = |partition: i32| table.wanted(partition).start..ends[&partition];
        let unsure = ends.keys().copied().filter(|partition| !lacking(*partition).is_empty());
        let holdings = self.holdings(host, unsure.collect()).await?;
        Ok(holdings.iter().all(|(at, own)| own.held.within(&Ranges::from(lacking(*at))).is_empty()))
    }

    async fn survey(
        &self,
        host: &impl Host<E>,
        tables: &ColdTier,
        ends: &BTreeMap<i32, Position>,
    ) -> Result<Survey, E> {
        // Policies change, so every expired message counts as one that the tables may lack.
        let mut lacking = host.floors().unwrap_or_default();
        let mut folders = Vec::new();
        let mut references = Vec::new();
        let mut out_of_reach = Vec::new();
        for (number, reader) in Vec::from_iter(readers(tables)).into_iter().enumerate() {
            let table = reader.table();
            let folder = table.reference().await.map(|known| known.folder).unwrap_or_default();
            folders.push(folder.clone());
            let snapshot = match table.snapshot(Duration::ZERO).await {
                Err(error) if number > 0 && error.is_halt() => {
                    out_of_reach.push(format!("the earlier table {folder}, which cannot be read"));
                    continue;
                }
                snapshot => snapshot.map_err(from_lake::<E>)?,
            };
            if number > 0 && table.writable_snapshot().await.is_err_and(|error| error.is_halt()) {
                out_of_reach.push(format!(
                    "the log and the replaced files of the earlier table {folder}, for as long as Lakebed may not write to it"
                ));
            }
            for partition in ends.keys().copied() {
                let losses = snapshot.losses().filter(|loss| loss.partition == partition);
                let bounds = [snapshot.deletion_end(partition), snapshot.floor(partition)];
                let known = lacking.entry(partition).or_default();
                *known = losses.map(|loss| loss.to).chain(bounds).fold(*known, Position::max);
            }
            references.extend(snapshot.reference());
        }
        lacking.retain(|_, end| *end > Position::START);
        let may_lack_rows = !lacking.is_empty();

        let newest = tables.table();
        let named = newest.lake().table_folders_of(newest.topic()).await.map_err(from_lake::<E>)?;
        let others = named.into_iter().filter(|folder| !folders.contains(folder));
        out_of_reach.extend(others.map(|folder| {
            format!("the table {folder} of a deleted topic of this name, and its current table if it has one")
        }));

        let mut current = None;
        if let Some(first) = first_table(tables).filter(|_| may_lack_rows) {
            let table = newest.current_table(&first).snapshot(Duration::ZERO).await;
            current = table.map_err(from_lake::<E>)?.reference().map(|table| (table, lacking));
        }
        let (reader, ends) = (tables.newest().clone(), ends.clone());
        let haystack = Haystack { reader, tables: references, ends, current, loose: None };
        Ok(Survey { haystack, out_of_reach, may_lack_rows })
    }
}

fn unreached(found: &Found) -> impl Iterator<Item = String> {
    let kinds = [
        (
            found.foreign_rows,
            "matching rows without ids, which another engine has written and must delete",
        ),
        (
            found.closed_batches,
            "encrypted or unreadable batches that begin with a matching key. They may hold other keys too, so only --where forgets them, and whole",
        ),
    ];
    kinds.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"))
}
