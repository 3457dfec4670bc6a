use lakebed_policies::{UNSET, parse_signed_duration, parse_signed_size};
use lakebed_protocol::NamespaceName;

use crate::admin_client::AdminClient;
use crate::{Result, output};

#[derive(clap::Args)]
pub(crate) struct Namespaces {
    #[command(flatten)]
    client: AdminClient,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List a tenant's namespaces
    List { tenant: String },
    /// Make a namespace, and its tenant if need be
    Create { namespace: NamespaceName },
    /// Print what a namespace has set
    Policies { namespace: NamespaceName },
    /// Set which entries are offloaded: those beyond either test. A test left out is switched off
    #[command(group = clap::ArgGroup::new("tests").required(true).multiple(true))]
    SetOffloadThreshold {
        namespace: NamespaceName,
        /// Keep this much of each partition back, such as 10M. 0 offloads all, and -2 nothing
        #[arg(long, short, group = "tests", allow_hyphen_values = true, value_parser = parse_signed_size)]
        size: Option<i64>,
        /// Keep entries back for this long, such as 10m
        #[arg(long, short, group = "tests", allow_hyphen_values = true, value_parser = parse_whole_seconds)]
        time: Option<i64>,
    },
    /// Print the offload threshold
    GetOffloadThreshold { namespace: NamespaceName },
    /// Set how long the warm copy outlives its offload
    SetOffloadDeletionLag {
        namespace: NamespaceName,
        /// Such as 0, 10m or 4h. -1 keeps the warm copy for good
        #[arg(long, short, allow_hyphen_values = true, value_parser = parse_signed_duration)]
        lag: i64,
    },
    /// Print the deletion lag
    GetOffloadDeletionLag { namespace: NamespaceName },
    /// Go back to the default deletion lag, 4 hours
    ClearOffloadDeletionLag { namespace: NamespaceName },
}

fn parse_whole_seconds(text: &str) -> Result<i64> {
    let millis = parse_signed_duration(text)?;
    if millis % 1000 == 0 {
        Ok(millis / 1000)
    } else {
        Err("it must be a whole number of seconds".into())
    }
}

const SIZE: &[&str] = &["offloadThreshold"];
const TIME: &[&str] = &["offloadThresholdInSeconds"];
const LAG: &[&str] = &["offloadDeletionLagMs"];

impl Namespaces {
    pub(crate) async fn run(self) -> Result<()> {
        let client = &self.client;
        let url = |name: &NamespaceName, rest: &[&str]| {
            client.admin(&[&["namespaces", name.tenant(), name.name()], rest].concat())
        };
        match &self.verb {
            Verb::List { tenant } => {
                output::json(&client.get(client.admin(&["namespaces", tenant])?).await?)
            }
            Verb::Create { namespace } => client.put(url(namespace, &[])?, None).await,
            Verb::Policies { namespace } => output::json(&client.get(url(namespace, &[])?).await?),
            Verb::SetOffloadThreshold { namespace, size, time } => {
                client.put(url(namespace, SIZE)?, size.or(Some(UNSET))).await?;
                client.put(url(namespace, TIME)?, time.or(Some(UNSET))).await
            }
            Verb::GetOffloadThreshold { namespace } => {
                let (size, time) = (
                    client.get(url(namespace, SIZE)?).await?,
                    client.get(url(namespace, TIME)?).await?,
                );
                output::line(format_args!(
                    "offloadThresholdInBytes: {size}\noffloadThresholdInSeconds: {time}"
                ))
            }
            Verb::SetOffloadDeletionLag { namespace, lag } => {
                client.put(url(namespace, LAG)?, Some((*lag).max(UNSET))).await
            }
            Verb::GetOffloadDeletionLag { namespace } => output::line(format_args!(
                "offloadDeletionLagMs: {}",
                client.get(url(namespace, LAG)?).await?
            )),
            Verb::ClearOffloadDeletionLag { namespace } => {
                client.delete(url(namespace, LAG)?).await
            }
        }
    }
}
