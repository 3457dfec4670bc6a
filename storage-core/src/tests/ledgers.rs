use lakebed_platform::{FakeDisk, Platform};

use super::*;
use crate::entry_log::EntryLogWriter;
use crate::run::Run;
use crate::{Error, MetadataBatch};

#[tokio::test(start_paused = true)]
async fn a_range_is_read_from_the_write_cache_and_from_the_logs() {
    let bookie = open(&FakeDisk::default()).await.unwrap();
    let mut writer = bookie.create_ledger(7).await.unwrap();
    assert_eq!(writer.append(entries(7, 0..5)).await.unwrap(), 0);
    assert_eq!(bookie.read(7, 1..3, 1 << 20).await.unwrap(), entries(7, 1..3));
    bookie.flush().await.unwrap();
    assert_eq!(writer.append(entries(7, 5..8)).await.unwrap(), 5);

    assert_eq!(bookie.read(7, 1..3, 1 << 20).await.unwrap(), entries(7, 1..3));
    assert_eq!(bookie.read(7, 2..8, 1).await.unwrap(), entries(7, 2..3));
    assert_eq!(read_all(&bookie, 7).await.unwrap(), entries(7, 0..8));
    assert_eq!(writer.close().await.unwrap(), 8);
    assert!(matches!(bookie.read(7, 8..9, 1).await, Err(Error::NoSuchEntry(7, 8))));
    assert!(matches!(bookie.create_ledger(7).await, Err(Error::LedgerExists(7))));
}

#[tokio::test(start_paused = true)]
async fn a_full_write_cache_is_flushed_and_the_journal_trimmed() {
    let disk = FakeDisk::default();
    let bookie = open(&disk).await.unwrap();
    let mut writer = bookie.create_ledger(1).await.unwrap();
    for id in 0..1000 {
        writer.append(entries(1, id..id + 1)).await.unwrap();
    }
    assert!(files(&disk, "/data/journal", ".journal").len() < 10);
    assert!(files(&disk, "/data/ledgers", ".log").len() > 10);
    assert_eq!(read_all(&bookie, 1).await.unwrap(), entries(1, 0..1000));
}

#[tokio::test(start_paused = true)]
async fn an_entry_log_goes_with_its_last_ledger() {
    let disk = FakeDisk::default();
    let bookie = open(&disk).await.unwrap();
    for ledger in [1, 2] {
        bookie.create_ledger(ledger).await.unwrap().append(entries(ledger, 0..5)).await.unwrap();
    }
    bookie.flush().await.unwrap();
    let two_intervals = Settings::new("").flush_interval * 2;

    bookie.delete_ledger(1).await.unwrap();
    tokio::time::sleep(two_intervals).await;
    assert!(matches!(bookie.read(1, 0..1, 1).await, Err(Error::NoSuchLedger(1))));
    assert_eq!(read_all(&bookie, 2).await.unwrap(), entries(2, 0..5));

    bookie.delete_ledger(2).await.unwrap();
    tokio::time::sleep(two_intervals).await;
    assert_eq!(files(&disk, "/data/ledgers", ".log"), Vec::<PathBuf>::new());
}

#[tokio::test(start_paused = true)]
async fn a_failed_sync_ends_writing_but_not_reading() {
    let disk = FakeDisk::default();
    let bookie = open(&disk).await.unwrap();
    let mut writer = bookie.create_ledger(1).await.unwrap();
    writer.append(entries(1, 0..2)).await.unwrap();

    disk.fail_syncs(true);
    assert!(matches!(writer.append(entries(1, 2..3)).await, Err(Error::Io { .. })));
    disk.fail_syncs(false);
    assert!(matches!(writer.append(entries(1, 3..4)).await, Err(Error::Stopped(_))));
    assert!(matches!(bookie.create_ledger(2).await, Err(Error::Stopped(_))));
    assert_eq!(read_all(&bookie, 1).await.unwrap(), entries(1, 0..2));
}

#[tokio::test(start_paused = true)]
async fn the_metadata_journal_is_rewritten_when_it_outgrows_its_map() {
    let disk = FakeDisk::default();
    let bookie = open(&disk).await.unwrap();
    for round in 0..100_u8 {
        let mut batch = MetadataBatch::default();
        batch.put("big", vec![round; 100_000]);
        batch.put(format!("round/{round:03}"), vec![round]);
        batch.delete(format!("round/{:03}", round.wrapping_sub(2)));
        bookie.metadata().commit(batch).await.unwrap();
    }
    let sizes = files(&disk, "/data/metadata", ".meta")
        .into_iter()
        .map(|path| disk.info(&path).unwrap().size);
    assert!(sizes.sum::<u64>() < 2 << 20);

    let metadata = open(&disk.reboot(0)).await.unwrap().metadata();
    assert_eq!(metadata.get("big").unwrap(), vec![99; 100_000]);
    let keys: Vec<_> = metadata.scan("").into_iter().map(|(key, _)| key).collect();
    assert_eq!(keys, ["big", "round/098", "round/099"]);
}

#[tokio::test]
async fn a_lost_or_broken_index_is_rebuilt_on_the_real_disk() {
    let dir = tempfile::tempdir().unwrap();
    let open = || open_with(Platform::real(64 << 10), settings(dir.path()));
    let bookie = open().await.unwrap();
    assert!(matches!(open().await, Err(Error::InUse(_))));
    let mut writer = bookie.create_ledger(1).await.unwrap();
    for first in (0..200).step_by(10) {
        writer.append(entries(1, first..first + 10)).await.unwrap();
    }
    bookie.shut_down().await.unwrap();
    drop((writer, bookie));

    let index = dir.path().join("index");
    let flip_a_block = || {
        let path = files(&lakebed_platform::OsDisk, index.to_str().unwrap(), ".sst").remove(0);
        let mut content = std::fs::read(&path).unwrap();
        content[20] ^= 1;
        std::fs::write(path, content).unwrap();
    };
    let harms: [&dyn Fn(); 4] =
        [&|| {}, &flip_a_block, &|| std::fs::remove_dir_all(&index).unwrap(), &|| {
            std::fs::write(index.join("CURRENT"), "nonsense").unwrap()
        }];
    for harm in harms {
        harm();
        let bookie = open().await.unwrap();
        assert_eq!(read_all(&bookie, 1).await.unwrap(), entries(1, 0..200));
        bookie.shut_down().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn recovery_fences_the_writer_and_keeps_the_append_that_is_under_way() {
    let disk = FakeDisk::default();
    let bookie = open(&disk).await.unwrap();
    let mut writer = bookie.create_ledger(1).await.unwrap();
    writer.append(entries(1, 0..2)).await.unwrap();
    let reader = bookie.open_ledger(1, None).unwrap();
    assert_eq!((reader.last_confirmed().unwrap(), reader.is_closed().unwrap()), (Some(1), false));

    let (appended, count) = tokio::join!(biased; writer.append(entries(1, 2..5)), reader.recover());
    assert_eq!((appended.unwrap(), count.unwrap(), reader.is_closed().unwrap()), (2, 5, true));
    assert!(matches!(writer.append(entries(1, 5..6)).await, Err(Error::Fenced(1))));
    assert!(matches!(writer.close().await, Err(Error::Fenced(1))));
    assert_eq!(read_all(&open(&disk.reboot(0)).await.unwrap(), 1).await.unwrap(), entries(1, 0..5));
}

#[tokio::test(start_paused = true)]
async fn a_reader_follows_an_open_ledger_to_its_close_and_sees_only_what_is_on_disk() {
    let disk = FakeDisk::default();
    let bookie = open(&disk).await.unwrap();
    let follow = async |id| {
        let reader = bookie.open_ledger(id, None).unwrap();
        let mut all = Vec::new();
        loop {
            match reader.follow(all.len() as u64, 100).await {
                Ok(more) if !more.is_empty() => all.extend(more),
                end => return (all, end.is_ok()),
            }
        }
    };
    for (id, fails) in [(1, false), (2, true)] {
        let mut writer = bookie.create_ledger(id).await.unwrap();
        let write = async {
            for first in (0..30).step_by(3) {
                writer.append(entries(id, first..first + 3)).await.unwrap();
                tokio::time::sleep(std::time::Duration::from_secs(4)).await;
            }
            disk.fail_syncs(fails);
            assert_eq!(writer.append(entries(id, 30..31)).await.is_err(), fails);
            writer.close().await.ok();
        };
        assert_eq!(
            tokio::join!(follow(id), write).0,
            (entries(id, 0..31 - u64::from(fails)), !fails)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_ledger_with_a_password_opens_only_with_it_and_notices_a_forged_entry() {
    let disk = FakeDisk::default();
    let bookie = open(&disk).await.unwrap();
    let mut writer = bookie.create_protected_ledger(1, b"secret").await.unwrap();
    writer.append(entries(1, 0..3)).await.unwrap();
    // One who can write to the disk can make a CRC, too.
    let (done, forged) = tokio::sync::oneshot::channel();
    let run = crate::run::Run { ledger: 1, first: 3, entries: vec![vec![7; 50].into()] };
    let append = crate::appender::Append { run, room: bookie.room_for(1, 50).await.unwrap(), done };
    writer.store.appends.send(append).await.unwrap();
    forged.await.unwrap().unwrap();

    let bookie = open(&disk.reboot(0)).await.unwrap();
    for password in [None, Some(&b"guess"[..])] {
        assert!(matches!(bookie.open_ledger(1, password), Err(Error::WrongPassword(1))));
    }
    assert!(matches!(bookie.read(1, 0..1, 0).await, Err(Error::WrongPassword(1))));
    let reader = bookie.open_ledger(1, Some(b"secret")).unwrap();
    assert_eq!(reader.read(0..3, 1 << 20).await.unwrap(), entries(1, 0..3));
    assert!(matches!(reader.read(3..4, 0).await, Err(Error::Forged(1, 3))));
}

#[test]
fn a_long_entry_log_is_synced_as_it_is_written() {
    let disk = FakeDisk::default();
    let folder = std::path::Path::new("/logs");
    disk.ensure_dir(folder).unwrap();
    let mut log = EntryLogWriter::create(&disk, folder.into(), 1).unwrap();
    let run = Run { ledger: 1, first: 0, entries: vec![vec![7; 200_000].into(); 30] };
    for entry in 0..run.end() {
        log.append(&run, entry).unwrap();
    }
    for seed in 0..20 {
        let after_a_crash = disk.snapshot(seed);
        let [file] = &files(&after_a_crash, "/logs", ".log")[..] else { panic!("there is no log") };
        assert!(log.size - after_a_crash.info(file).unwrap().size < 2 << 20, "seed {seed}");
    }
}
