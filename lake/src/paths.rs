use std::fmt::Write;

use lakebed_protocol::TopicName;
use object_store::path::Path;
use sha2::{Digest, Sha256};

/// File systems allow 255 bytes, and a suffix may follow.
const MAX_PART_BYTES: usize = 200;

/// Makes any name one part of a path, differently for each name.
///
/// A byte that is not safe becomes `@` and two hex digits. The usual `%` would not do: engines
/// disagree on how often they decode it. A name that comes out too long ends in `@@` and its hash.
pub fn escape(name: &str) -> String {
    let mut part = String::with_capacity(name.len());
    for (index, byte) in name.bytes().enumerate() {
        if byte.is_ascii_alphanumeric() || byte == b'-' || (index > 0 && b"_.".contains(&byte)) {
            part.push(byte.into());
        } else {
            write!(part, "@{byte:02X}").expect("a string takes every write");
        }
    }
    if part.len() > MAX_PART_BYTES {
        part.truncate(MAX_PART_BYTES - 34);
        part = format!("{part}@@{}", hex::encode(&Sha256::digest(name)[..16]));
    }
    part
}

/// A path from parts that are safe already. `Path::from` would escape the `~` of a later table.
pub(crate) fn join(folder: &Path, rest: &str) -> Path {
    Path::parse(format!("{folder}/{rest}")).unwrap_or_else(|_| folder.clone().join(rest))
}

pub(crate) fn namespace_folder(topic: &TopicName) -> Path {
    let namespace = topic.namespace();
    Path::from_iter([escape(namespace.tenant()), escape(namespace.name())])
}

/// The folder of the `number`th table of this name, from 1.
pub(crate) fn table_folder(topic: &TopicName, number: u32) -> Path {
    let suffix = if number > 1 { format!("~{number}") } else { String::new() };
    join(&namespace_folder(topic), &format!("{}{suffix}", escape(topic.name())))
}

pub(crate) fn is_table_folder_of(topic: &TopicName, folder: &Path) -> bool {
    let suffix = folder.filename().and_then(|name| name.strip_prefix(&escape(topic.name())));
    suffix.is_some_and(|suffix| {
        suffix.is_empty() || suffix.strip_prefix('~').is_some_and(|n| n.parse::<u32>().is_ok())
    })
}
