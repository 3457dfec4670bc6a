//! Reads the lake's tables: as entries for consumers, and with SQL.

mod cache;
mod error;
mod file_source;
mod row_group;
mod sql;
mod table_reader;
mod window;

pub use cache::ColdCache;
pub use error::{Error, Result};
pub use sql::{Format, Sql};
pub use table_reader::{ColdRead, TableReader};
