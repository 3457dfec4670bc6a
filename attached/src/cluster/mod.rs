//! A client of a Pulsar cluster that takes entries as they are stored, and sends them as they are
//! given. Client libraries split and decompress them, and drop what they do not know.

mod admin;
mod backlog;
mod client;
mod connection;
mod consumer;
mod credentials;
mod lookup;
mod producer;
mod reader;
mod tls;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use admin::{Admin, PartitionStats, Quota};
pub(crate) use backlog::Backlog;
pub use client::Client;
pub(crate) use connection::Sink;
pub(crate) use consumer::{Consumer, Subscribe};
use credentials::Authenticator;
pub use credentials::{Credentials, OAuth2, Secret};
use lakebed_platform::Platform;
pub(crate) use lookup::Brokers;
pub use lookup::ServiceUrl;
pub use producer::Producer;
pub use reader::{Reader, Reading};

use crate::{Result, Settings};

/// How to reach a cluster.
#[derive(Clone, Debug)]
pub struct Access {
    pub service_url: ServiceUrl,
    /// Which of the brokers' advertised listeners to use.
    pub listener_name: Option<String>,
    /// The authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The files of a client certificate and of its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub credentials: Credentials,
}

#[derive(Debug)]
pub(crate) struct Cluster {
    pub(crate) admin: Admin,
    pub(crate) brokers: Brokers,
}

impl Cluster {
    /// Reads the files that `settings` name, and connects to nothing yet.
    pub(crate) fn new(platform: &Platform, settings: &Settings) -> Result<Self> {
        let access = &settings.access;
        let (tls, authenticator) =
            (tls::for_cluster(access)?, Arc::new(Authenticator::new(platform, access)?));
        Ok(Self {
            admin: Admin::new(
                settings.admin_url.clone(),
                access,
                tls.clone(),
                authenticator.clone(),
            )?,
            brokers: Brokers::new(access, tls, authenticator),
        })
    }
}
