//! Filters, sorts and cuts the list of topics, so that a browser gets only the page that it shows.

use std::collections::BTreeMap;

use lakebed_protocol::{NamespaceName, TopicName};
use lakebed_topics::stats::Overview;
use serde::{Deserialize, Serialize};

use super::state::{TopicState, causes};

const MAX_ATTENTION: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    /// With this, the answer is as if the server had no other topic.
    pub(super) topic: Option<TopicName>,
    namespace: Option<NamespaceName>,
    state: Option<TopicState>,
    /// A part of the name, in any case.
    search: String,
    sort: Sort,
    descending: bool,
    offset: usize,
    limit: Option<usize>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Sort {
    #[default]
    State,
    Name,
    Lag,
    Warm,
    Table,
    Rows,
    Errors,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing {
    /// The page that was asked for.
    topics: BTreeMap<TopicName, Listed>,
    /// The same topics' names, as they are sorted.
    order: Vec<TopicName>,
    /// How many topics pass the filters.
    matches: usize,
    /// How many topics each state and each namespace has, whatever the filters.
    states: BTreeMap<TopicState, usize>,
    namespaces: BTreeMap<NamespaceName, usize>,
    /// The worst of all topics, whatever the filters.
    attention: Vec<Attention>,
}

#[derive(Serialize)]
struct Listed {
    state: TopicState,
    causes: Vec<String>,
    #[serde(flatten)]
    overview: Overview,
}

/// Topics that need attention for the very same causes, as those of a namespace without a threshold do.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Attention {
    state: TopicState,
    causes: Vec<String>,
    first_topic: TopicName,
    topic_count: usize,
}

impl Options {
    pub(super) fn list(&self, topics: BTreeMap<TopicName, Overview>) -> Listing {
        let mut states = BTreeMap::new();
        let mut namespaces = BTreeMap::new();
        for (name, topic) in &topics {
            *states.entry(TopicState::of(topic)).or_default() += 1;
            *namespaces.entry(name.namespace().clone()).or_default() += 1;
        }
        let attention = attention(&topics);

        let search = self.search.to_lowercase();
        let mut passed = Vec::from_iter(topics.into_iter().filter(|(name, topic)| {
            self.namespace.as_ref().is_none_or(|wanted| wanted == name.namespace())
                && self.state.is_none_or(|wanted| wanted == TopicState::of(topic))
                && format!("{}/{}", name.namespace(), name.name()).to_lowercase().contains(&search)
        }));
        // The sort is stable, so topics of equal rank stay in the order of their names.
        passed.sort_by_cached_key(|(_, topic)| self.sort.rank(topic));
        if self.descending {
            passed.reverse();
        }
        let matches = passed.len();
        let page = passed.into_iter().skip(self.offset).take(self.limit.unwrap_or(usize::MAX));
        let mut order = Vec::new();
        let mut topics = BTreeMap::new();
        for (name, overview) in page {
            let state = TopicState::of(&overview);
            order.push(name.clone());
            let causes = causes(&name, &overview);
            topics.insert(name, Listed { state, causes, overview });
        }
        Listing { topics, order, matches, states, namespaces, attention }
    }
}

impl Sort {
    fn rank(self, topic: &Overview) -> Option<u64> {
        match self {
            Self::State => Some(TopicState::of(topic) as u64),
            Self::Name => None,
            Self::Lag if topic.offload_off.is_some() => topic.waiting_bytes,
            Self::Lag => topic.lag_bytes,
            Self::Warm => topic.warm_bytes,
            Self::Table => Some(topic.table.bytes),
            Self::Rows => Some(topic.table.rows),
            Self::Errors => Some(topic.table.rows_with_errors),
        }
    }
}

fn attention(topics: &BTreeMap<TopicName, Overview>) -> Vec<Attention> {
    let mut alike = BTreeMap::<_, Vec<&TopicName>>::new();
    for (name, topic) in topics {
        let state = TopicState::of(topic);
        if state.needs_attention() {
            alike.entry((state, causes(name, topic))).or_default().push(name);
        }
    }
    let worst = alike.into_iter().take(MAX_ATTENTION).map(|((state, causes), names)| Attention {
        state,
        causes,
        first_topic: names[0].clone(),
        topic_count: names.len(),
    });
    worst.collect()
}
