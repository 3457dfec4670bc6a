//! `testdata/golden/bookie-v1` is a data directory of format version 1. It must always open.

use std::path::Path;

use lakebed_platform::FakeDisk;

use super::*;
use crate::{Error, MetadataBatch};

const FOLDERS: [(&str, &str); 3] =
    [("journal", ".journal"), ("ledgers", ".log"), ("metadata", ".meta")];

fn golden_disk() -> FakeDisk {
    let golden = Path::new("../testdata/golden/bookie-v1").to_owned();
    let disk = FakeDisk::default();
    for (folder, _) in FOLDERS {
        let target = Path::new("/data").join(folder);
        disk.ensure_dir(&target).unwrap();
        for file in std::fs::read_dir(golden.join(folder)).unwrap().map(|file| file.unwrap()) {
            let content = std::fs::read(file.path()).unwrap();
            disk.create(&target.join(file.file_name())).unwrap().append(&content).unwrap();
        }
    }
    disk
}

fn contents(disk: &FakeDisk) -> Vec<(PathBuf, Vec<u8>)> {
    let paths =
        FOLDERS.iter().flat_map(|(dir, extension)| files(disk, &format!("/data/{dir}"), extension));
    let read = |path: PathBuf| {
        let size = disk.info(&path).unwrap().size as usize;
        (path.clone(), disk.open(&path).unwrap().read_at(0, size).unwrap())
    };
    paths.map(read).collect()
}

#[tokio::test(start_paused = true)]
async fn version_1_opens() {
    let bookie = open(&golden_disk()).await.unwrap();
    assert_eq!(bookie.ledgers(), [1, 2]);
    assert_eq!(read_all(&bookie, 1).await.unwrap(), entries(1, 0..4));
    assert_eq!(read_all(&bookie, 2).await.unwrap(), entries(2, 0..5));
    assert_eq!(bookie.metadata().scan(""), [("kept".to_owned(), Bytes::from("value"))]);
}

#[tokio::test(start_paused = true)]
async fn the_same_work_still_writes_version_1() {
    let disk = FakeDisk::default();
    let bookie = open(&disk).await.unwrap();
    let mut closed = bookie.create_ledger(1).await.unwrap();
    let mut left_open = bookie.create_ledger(2).await.unwrap();
    closed.append(entries(1, 0..4)).await.unwrap();
    closed.close().await.unwrap();
    left_open.append(entries(2, 0..2)).await.unwrap();
    bookie.flush().await.unwrap();
    left_open.append(entries(2, 2..5)).await.unwrap();
    let mut batch = MetadataBatch::default();
    batch.put("kept", "value");
    batch.put("gone", "value");
    batch.delete("gone");
    bookie.metadata().commit(batch).await.unwrap();
    assert_eq!(contents(&disk), contents(&golden_disk()));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_version_is_refused() {
    for (folder, extension) in FOLDERS {
        let disk = golden_disk();
        disk.flip_bit(&files(&disk, &format!("/data/{folder}"), extension)[0], 6).unwrap();
        assert!(matches!(open(&disk).await, Err(Error::UnknownVersion { version: 257, .. })));
    }
}
