use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The partition index of a topic that has no partitions.
pub const UNPARTITIONED: i32 = -1;

const MAX_NAME_BYTES: usize = 1024;
const SCHEME: &str = "persistent://";
const PARTITION_INFIX: &str = "-partition-";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} is not a valid name: {reason}")]
pub struct InvalidName {
    name: String,
    reason: &'static str,
}

fn require(holds: bool, name: &str, reason: &'static str) -> Result<(), InvalidName> {
    if holds { Ok(()) } else { Err(InvalidName { name: name.chars().take(200).collect(), reason }) }
}

/// A namespace's name, which is written `tenant/namespace`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NamespaceName {
    tenant: String,
    name: String,
}

impl NamespaceName {
    pub fn new(tenant: &str, name: &str) -> Result<Self, InvalidName> {
        Self::check_part(tenant)?;
        Self::check_part(name)?;
        Ok(Self { tenant: tenant.to_owned(), name: name.to_owned() })
    }

    /// Checks the name of a tenant, or of a namespace without its tenant.
    pub fn check_part(part: &str) -> Result<(), InvalidName> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-=:._".contains(c);
        require((1..=MAX_NAME_BYTES).contains(&part.len()), part, "it needs 1 to 1,024 bytes")?;
        require(part.chars().all(allowed), part, "it may hold only letters, digits and -=:._")
    }

    pub fn public_default() -> Self {
        Self { tenant: "public".to_owned(), name: "default".to_owned() }
    }

    pub fn tenant(&self) -> &str {
        &self.tenant
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for NamespaceName {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        require(text.matches('/').count() == 1, text, "a namespace is written tenant/namespace")?;
        let (tenant, name) = text.split_once('/').unwrap_or_default();
        Self::new(tenant, name)
    }
}

impl fmt::Display for NamespaceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.tenant, self.name)
    }
}

/// A whole topic, with or without partitions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TopicName {
    namespace: NamespaceName,
    name: String,
}

impl TopicName {
    pub fn new(namespace: NamespaceName, name: &str) -> Result<Self, InvalidName> {
        PartitionName::new(namespace, name)?.into_whole_topic()
    }

    pub fn namespace(&self) -> &NamespaceName {
        &self.namespace
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn partition(&self, index: i32) -> PartitionName {
        PartitionName { topic: self.clone(), index }
    }
}

impl FromStr for TopicName {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        text.parse::<PartitionName>()?.into_whole_topic()
    }
}

impl fmt::Display for TopicName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.namespace, self.name)
    }
}

/// A name as it must stand in a command that a user is told to run.
pub fn shell_word(name: impl fmt::Display) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.quote(&name.to_string()).unwrap_or_default().into_owned()
}

/// What a client names: a topic, or one partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionName {
    pub topic: TopicName,
    /// The index is [`UNPARTITIONED`] where the name has no `-partition-N`.
    pub index: i32,
}

impl PartitionName {
    pub fn new(namespace: NamespaceName, name: &str) -> Result<Self, InvalidName> {
        let (topic, index) = split_partition(name).unwrap_or((name, UNPARTITIONED));
        require((1..=MAX_NAME_BYTES).contains(&topic.len()), name, "it needs 1 to 1,024 bytes")?;
        require(!topic.contains('/'), name, "a topic's own name may not hold a /")?;
        require(split_partition(topic).is_none(), name, "a partition has no partitions")?;
        Ok(Self { topic: TopicName { namespace, name: topic.to_owned() }, index })
    }

    /// The name without its namespace.
    pub fn local_name(&self) -> String {
        match self.index {
            UNPARTITIONED => self.topic.name.clone(),
            index => format!("{}{PARTITION_INFIX}{index}", self.topic.name),
        }
    }

    fn into_whole_topic(self) -> Result<TopicName, InvalidName> {
        let reason = "it names one partition, where a whole topic is needed";
        require(self.index == UNPARTITIONED, &self.local_name(), reason).map(|()| self.topic)
    }
}

fn split_partition(name: &str) -> Option<(&str, i32)> {
    let (topic, digits) = name.rsplit_once(PARTITION_INFIX)?;
    let index = digits.parse::<i32>().ok().filter(|index| *index >= 0)?;
    (index.to_string() == digits).then_some((topic, index))
}

impl FromStr for PartitionName {
    type Err = InvalidName;

    /// Takes `topic`, `tenant/namespace/topic` or `persistent://tenant/namespace/topic`.
    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let path = text.strip_prefix(SCHEME).unwrap_or(text);
        require(!path.contains("://"), text, "only persistent:// topics are offered")?;
        let Some((namespace, name)) = path.rsplit_once('/') else {
            require(path == text, text, "a full name has a tenant, a namespace and a topic")?;
            return Self::new(NamespaceName::public_default(), path);
        };
        let reason = "a topic is written topic or tenant/namespace/topic";
        require(namespace.matches('/').count() == 1, text, reason)?;
        Self::new(namespace.parse()?, name)
    }
}

impl fmt::Display for PartitionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.topic.namespace, self.local_name())
    }
}

macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.to_string()
            }
        }
    )*};
}
stored_as_text!(NamespaceName, TopicName);
