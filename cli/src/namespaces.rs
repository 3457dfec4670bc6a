use lakebed_protocol::NamespaceName;

use crate::admin_client::{AdminClient, Api};
use crate::{Result, messaging, output, policies};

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
    /// Make a namespace, and its tenant if need be. Its offload is off until it or the server has a threshold
    Create { namespace: NamespaceName },
    /// Print what a namespace has set
    Policies { namespace: NamespaceName },
    #[command(flatten)]
    Policy(policies::Verb<NamespaceName>),
    #[command(flatten)]
    Messaging(messaging::Verb<NamespaceName>),
    /// Delete a namespace that has no topics
    Delete {
        namespace: NamespaceName,
        /// Delete its topics first
        #[arg(long, short)]
        force: bool,
    },
    /// List its topics, with each partition by itself
    Topics { namespace: NamespaceName },
    /// Replace a role's rights
    GrantPermission {
        namespace: NamespaceName,
        /// The subject of its tokens
        #[arg(long, short)]
        role: String,
        /// With commas
        #[arg(long, short, required = true, value_delimiter = ',', value_parser = ["produce", "consume", "admin"])]
        actions: Vec<String>,
    },
    /// Take all rights from a role, and close its producers and consumers
    RevokePermission {
        namespace: NamespaceName,
        /// The subject of its tokens
        #[arg(long, short)]
        role: String,
    },
    /// Print each role's rights
    Permissions { namespace: NamespaceName },
    /// Acknowledge all messages of all its topics
    ClearBacklog {
        namespace: NamespaceName,
        /// Only for the subscriptions of this name
        #[arg(long, short)]
        sub: Option<String>,
    },
    /// Delete a subscription from all its topics
    Unsubscribe {
        namespace: NamespaceName,
        /// The subscription's name
        #[arg(long, short)]
        sub: String,
    },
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
    SetIsAllowAutoUpdateSchema(Choice),
    /// Print whether producers may add schemas
    GetIsAllowAutoUpdateSchema { namespace: NamespaceName },
    /// Set whether a topic with a schema refuses producers without one
    SetSchemaValidationEnforce(Choice),
    /// Print whether a topic with a schema refuses producers without one
    GetSchemaValidationEnforce { namespace: NamespaceName },
}

#[derive(clap::Args)]
struct Choice {
    namespace: NamespaceName,
    #[command(flatten)]
    state: messaging::Switch,
}

const STRATEGY: &[&str] = &["schemaCompatibilityStrategy"];
const AUTO_UPDATE: &[&str] = &["isAllowAutoUpdateSchema"];
const ENFORCEMENT: &[&str] = &["schemaValidationEnforced"];

impl Namespaces {
    pub(crate) async fn run(self) -> Result<()> {
        let client = &self.client;
        let url = |name: &NamespaceName, rest: &[&str]| {
            client.url(Api::Pulsar, &[&["namespaces", name.tenant(), name.name()], rest].concat())
        };
        let rights = |name: &NamespaceName, role: &[&str]| {
            client.url(
                Api::Lakebed,
                &[&["namespaces", name.tenant(), name.name(), "permissions"], role].concat(),
            )
        };
        match &self.verb {
            Verb::List { tenant } => {
                output::json(&client.get(client.url(Api::Pulsar, &["namespaces", tenant])?).await?)
            }
            Verb::Create { namespace } => {
                client.put(url(namespace, &[])?, ()).await?;
                // The namespace is made, so a failure to read it back is none of the command's.
                let policies = client.get(url(namespace, &[])?).await.unwrap_or_default();
                policies["offloadOff"].as_str().into_iter().for_each(output::warn);
                Ok(())
            }
            Verb::Policies { namespace } => output::json(&client.get(url(namespace, &[])?).await?),
            Verb::Policy(verb) => verb.run(client).await,
            Verb::Messaging(verb) => verb.run(client).await,
            Verb::Delete { namespace, force } => {
                client.delete_forcing(url(namespace, &[])?, *force).await
            }
            Verb::Topics { namespace } => {
                output::json(&client.get(url(namespace, &["topics"])?).await?)
            }
            Verb::GrantPermission { namespace, role, actions } => {
                client.post(rights(namespace, &[role])?, actions.clone()).await
            }
            Verb::RevokePermission { namespace, role } => {
                client.delete(rights(namespace, &[role])?).await
            }
            Verb::Permissions { namespace } => {
                output::json(&client.get(rights(namespace, &[])?).await?)
            }
            Verb::ClearBacklog { namespace, sub } => {
                client
                    .post(
                        url(namespace, &[&["clearBacklog"], sub.as_deref().as_slice()].concat())?,
                        (),
                    )
                    .await
            }
            Verb::Unsubscribe { namespace, sub } => {
                client.post(url(namespace, &["unsubscribe", sub])?, ()).await
            }
            Verb::SetSchemaCompatibilityStrategy { namespace, compatibility } => {
                client.put(url(namespace, STRATEGY)?, compatibility.to_uppercase()).await
            }
            Verb::SetIsAllowAutoUpdateSchema(switch) => {
                client.post(url(&switch.namespace, AUTO_UPDATE)?, switch.state.enable).await
            }
            Verb::SetSchemaValidationEnforce(switch) => {
                client.post(url(&switch.namespace, ENFORCEMENT)?, switch.state.enable).await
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
        }
    }
}
