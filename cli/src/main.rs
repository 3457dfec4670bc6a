//! The `lakebed` command.

mod admin_client;
mod adopt;
mod attach;
mod config;
mod consume;
mod credentials;
mod ddl;
mod examples;
mod forget;
mod lake_access;
mod logging;
mod messaging;
mod namespaces;
mod offload;
mod output;
mod policies;
mod produce;
mod pulsar_client;
#[cfg(test)]
mod reference;
mod repair;
mod retype;
mod salvage;
mod schemas;
mod security;
mod serve;
mod settings;
mod signals;
mod sql;
mod storage;
mod storage_flags;
mod subscriptions;
mod tenants;
mod topics;
mod units;
mod verify;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

type Error = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, Error>;

const USAGE_ERROR: u8 = 2;

/// Lakehouse tiered storage for Apache Pulsar.
#[derive(Parser)]
#[command(name = "lakebed", version)]
enum Command {
    /// Run a server
    Serve(Box<serve::Serve>),
    /// Send files, standard input or one message to a topic
    Produce(Box<produce::Produce>),
    /// Print a topic's messages as JSON Lines, and follow it
    Consume(consume::Consume),
    /// Remove a lake's subscriptions from a cluster. Its tables stay
    Detach(Box<attach::Detach>),
    /// Query topics: once, from a script, or in a shell
    Sql(sql::Query),
    /// Check that topics' tables replay, and agree with the warm copy
    Verify(verify::Verify),
    /// Manage tenants
    Tenants(tenants::Tenants),
    /// Manage namespaces and their policies
    Namespaces(namespaces::Namespaces),
    /// Manage topics
    Topics(topics::Topics),
    /// Manage topics' schemas
    #[command(subcommand)]
    Schemas(schemas::Schemas),
    /// Inspect and tend the warm tier
    #[command(subcommand)]
    Storage(storage::Storage),
    /// Print every setting that `serve` would have with these flags, and where it comes from
    Config(Box<serve::Serve>),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

/// A parsed command line.
struct Invocation {
    command: Command,
    /// These are the subcommand's own, and tell where each of its values has come from.
    matches: ArgMatches,
}

fn main() -> ExitCode {
    lakebed_platform::share_heaps();
    let outcome = if std::env::args_os().skip(1).eq([lakebed_reader::QUERY_PROCESS_ARGUMENT]) {
        lakebed_reader::run_query_process()
    } else {
        match parse() {
            Ok(invocation) => run_on_runtime(invocation),
            Err(error) => return report_usage(&error),
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&*error) => ExitCode::SUCCESS,
        Err(error) => {
            // A store's answer may come in several lines.
            logging::report_fatal(&error.to_string().replace('\n', " "));
            ExitCode::FAILURE
        }
    }
}

fn run_on_runtime(invocation: Invocation) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(run(invocation));
    // A thread may be stuck in a disk that hangs, and dropping the runtime would wait for it.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    outcome
}

fn definition() -> clap::Command {
    examples::attach(config::with_variables(config::with_format(Command::command())))
}

fn parse() -> std::result::Result<Invocation, clap::Error> {
    let mut matches = config::with_file_defaults(definition())?.try_get_matches()?;
    let mut command = Command::from_arg_matches(&matches)?;
    let (_, matches) = matches.remove_subcommand().unwrap_or_default();
    if let Command::Sql(sql::Query { access, .. })
    | Command::Verify(verify::Verify { access, .. }) = &mut command
    {
        access.prefer_flags(&matches);
    }
    if let Command::Topics(topics) = &mut command {
        topics.prefer_flags(&matches);
    }
    if config::asks_for_json(&matches) {
        output::use_json();
    }
    Ok(Invocation { command, matches })
}

async fn run(Invocation { command, matches }: Invocation) -> Result<()> {
    match command {
        Command::Serve(serve) => serve.run().await,
        Command::Produce(produce) => produce.run().await,
        Command::Consume(consume) => consume.run().await,
        Command::Detach(detach) => detach.run().await,
        Command::Sql(query) => query.run(&matches).await,
        Command::Verify(verify) => verify.run().await,
        Command::Tenants(tenants) => tenants.run().await,
        Command::Namespaces(namespaces) => namespaces.run().await,
        Command::Topics(topics) => topics.run().await,
        Command::Schemas(schemas) => schemas.run().await,
        Command::Storage(storage) => storage.run().await,
        Command::Config(serve) => settings::print(&serve, &matches),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut definition(), "lakebed", &mut script);
            output::write_document("script", &script)
        }
    }
}

/// Prints help as it is, and a mistake as one line.
fn report_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.render().to_string();
    let lines = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let line = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    output::note(line.replace(" tip:", ";"));
    ExitCode::from(USAGE_ERROR)
}
