//! Standard output, without the panic of `println!` when the reader has gone.

use std::error::Error;
use std::io::{self, Write};

use serde_json::Value;

pub(crate) fn write(bytes: &[u8]) -> crate::Result<()> {
    let mut out = io::stdout().lock();
    Ok(out.write_all(bytes).and_then(|()| out.flush())?)
}

pub(crate) fn line(text: impl std::fmt::Display) -> crate::Result<()> {
    write(format!("{text}\n").as_bytes())
}

/// Names one to a line, and anything else as indented JSON.
pub(crate) fn json(value: &Value) -> crate::Result<()> {
    match value {
        Value::Array(names) => names.iter().try_for_each(json),
        Value::String(name) => line(name),
        other => line(format_args!("{other:#}")),
    }
}

pub(crate) fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
