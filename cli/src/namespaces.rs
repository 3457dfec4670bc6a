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
    /// Set which new schemas a topic takes
    SetSchemaCompatibilityStrategy {
        namespace: NamespaceName,
        /// FULL, BACKWARD or FORWARD, each also with _TRANSITIVE; ALWAYS_COMPATIBLE; or ALWAYS_INCOMPATIBLE
        #[arg(long, short)]
        compatibility: String,
    },
    /// Print the compatibility strategy. UNDEFINED means FULL
    GetSchemaCompatibilityStrategy { namespace: NamespaceName },
    /// Set whether producers may add schemas
    SetIsAllowAutoUpdateSchema(Switch),
    /// Print whether producers may add schemas
    GetIsAllowAutoUpdateSchema { namespace: NamespaceName },
    /// Set whether a topic with a schema refuses producers without one
    SetSchemaValidationEnforce(Switch),
    /// Print whether a topic with a schema refuses producers without one
    GetSchemaValidationEnforce { namespace: NamespaceName },
}

#[derive(clap::Args)]
struct Switch {
    namespace: NamespaceName,
    /// Switch it on
    #[arg(long, short, required_unless_present = "disable", conflicts_with = "disable")]
    enable: bool,
    /// Switch it off
    #[arg(long, short)]
    disable: bool,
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
const STRATEGY: &[&str] = &["schemaCompatibilityStrategy"];
const AUTO_UPDATE: &[&str] = &["isAllowAutoUpdateSchema"];
const ENFORCEMENT: &[&str] = &["schemaValidationEnforced"];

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
            Verb::Create { namespace } => client.put(url(namespace, &[])?, ()).await,
            Verb::Policies { namespace } => output::json(&client.get(url(namespace, &[])?).await?),
            Verb::SetOffloadThreshold { namespace, size, time } => {
                client.put(url(namespace, SIZE)?, size.unwrap_or(UNSET)).await?;
                client.put(url(namespace, TIME)?, time.unwrap_or(UNSET)).await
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
                client.put(url(namespace, LAG)?, (*lag).max(UNSET)).await
            }
            Verb::GetOffloadDeletionLag { namespace } => output::line(format_args!(
                "offloadDeletionLagMs: {}",
                client.get(url(namespace, LAG)?).await?
            )),
            Verb::SetSchemaCompatibilityStrategy { namespace, compatibility } => {
                client.put(url(namespace, STRATEGY)?, compatibility.to_uppercase()).await
            }
            Verb::SetIsAllowAutoUpdateSchema(switch) => {
                client.post(url(&switch.namespace, AUTO_UPDATE)?, switch.enable).await
            }
            Verb::SetSchemaValidationEnforce(switch) => {
                client.post(url(&switch.namespace, ENFORCEMENT)?, switch.enable).await
            }
            Verb::GetSchemaCompatibilityStrategy { namespace } => {
                output::json(&client.get(url(namespace, STRATEGY)?).await?)
            }
            Verb::GetIsAllowAutoUpdateSchema { namespace } => {
                output::json(&client.get(url(namespace, AUTO_UPDATE)?).await?)
            }
            Verb::GetSchemaValidationEnforce { namespace } => {
                output::json(&client.get(url(namespace, ENFORCEMENT)?).await?)
            }
            Verb::ClearOffloadDeletionLag { namespace } => {
                client.delete(url(namespace, LAG)?).await
            }
        }
    }
}
