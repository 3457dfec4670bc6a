//! What the parts of a message are called as columns of a table.

pub const PARTITION: &str = "__partition";
pub const LEDGER_ID: &str = "__ledger_id";
pub const ENTRY_ID: &str = "__entry_id";
pub const INDEX_IN_BATCH: &str = "__index_in_batch";
pub const PUBLISH_TIME: &str = "__publish_time";
pub const EVENT_TIME: &str = "__event_time";
pub const KEY: &str = "__key";
pub const PROPERTIES: &str = "__properties";
pub const PRODUCER_NAME: &str = "__producer_name";
pub const SEQUENCE_ID: &str = "__sequence_id";
pub const SCHEMA_VERSION: &str = "__schema_version";
pub const KIND: &str = "__kind";
pub const RAW: &str = "__raw";
pub const ERROR: &str = "__error";
pub const REPLAY: &str = "__replay";
