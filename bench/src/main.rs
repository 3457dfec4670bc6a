//! Runs one of the benchmarks that need no sockets. `docs/performance.md` has their method.

mod baselines;
mod busy_topics;
mod conversion;
mod dataset;
mod history;
mod load;
mod long_life;
mod many_files;
mod pipeline;
mod process;
mod remote;
mod report;
mod rig;
mod start;
mod wide_topic;
mod workload;

use lakebed_policies::Layout;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result<()> {
    lakebed_platform::share_heaps();
    tokio::runtime::Runtime::new()?.block_on(run())
}

async fn run() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["conversion"] => conversion::run(),
        ["offload", "mirrored"] => pipeline::offload(Layout::Mirrored, 1).await,
        ["offload", "flat"] => pipeline::offload(Layout::Flat, 4).await,
        ["highest-rate", url, topic, count] => load::highest_rate(url, topic, count.parse()?).await,
        ["latency", url, topic, rate, seconds] => {
            load::latency(url, topic, rate.parse()?, seconds.parse()?).await
        }
        ["replay", url, topic, count] => load::replay(url, topic, count.parse()?).await,
        ["scaling"] => pipeline::scaling().await,
        ["long-life"] => long_life::run().await,
        ["remote"] => remote::run().await,
        ["wide-topic"] => wide_topic::run().await,
        ["busy-topics"] => busy_topics::run().await,
        ["many-files"] => many_files::run().await,
        ["history"] => history::run().await,
        ["start"] => start::run(),
        ["fill-and-crash", folder, topics] => {
            start::fill_and_crash(folder.as_ref(), topics.parse()?).await
        }
        ["start-again", folder, topics] => {
            start::start_again(folder.as_ref(), topics.parse()?).await
        }
        _ => Err("run this through `make bench`".into()),
    }
}
