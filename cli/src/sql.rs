use clap::ArgMatches;
use futures::TryStreamExt;
use lakebed_lake::Lake;
use lakebed_platform::{MemoryUse, Platform};
use lakebed_reader::{Format, Sql};
use reqwest::Method;
use serde_json::json;

use crate::admin_client::AdminClient;
use crate::{Result, output};

/// The budget of which a query without a server gets its share.
const MEMORY: u64 = 5 << 30;

#[derive(clap::Args)]
pub(crate) struct Query {
    /// One statement. A topic is tenant.namespace.topic, and public.default is the default
    query: String,
    /// Read this lake directly, instead of asking a server
    #[arg(long, value_name = "URL")]
    lake: Option<String>,
    /// table, csv, or json for one object a line
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    client: AdminClient,
}

impl Query {
    /// A server that is named by a flag wins over a lake that is named by a variable.
    pub(crate) fn prefer_flags(&mut self, matches: &ArgMatches) {
        if matches.value_source("admin_url") > matches.value_source("lake") {
            self.lake = None;
        }
    }

    pub(crate) async fn run(self) -> Result<()> {
        match &self.lake {
            Some(location) => self.read_lake(location).await,
            None => self.ask_server().await,
        }
    }

    async fn read_lake(&self, location: &str) -> Result<()> {
        let platform = Platform::real(MEMORY);
        let lake = Lake::open(platform.clone(), location)?;
        if lake.store().list_with_delimiter(None).await?.common_prefixes.is_empty() {
            return Err(format!("there is no lake at {}", lake.location()).into());
        }
        let sql = Sql::new(lake, &platform.memory.pool(MemoryUse::Queries))?;
        let mut pages = sql.query(self.query.clone(), self.format);
        while let Some(page) = pages.try_next().await? {
            output::write(&page)?;
        }
        Ok(())
    }

    async fn ask_server(&self) -> Result<()> {
        let (url, body) = (
            self.client.url(&["lakebed", "v1", "sql"])?,
            json!({"query": self.query, "format": self.format.name()}),
        );
        let mut answer = self.client.send(Method::POST, url, body).await?;
        while let Some(chunk) = answer
            .chunk()
            .await
            .map_err(|_| "the answer broke off; the server's log has the cause")?
        {
            output::write(&chunk)?;
        }
        Ok(())
    }
}
