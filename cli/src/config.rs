//! A flag `--a-b` is also the variable `LAKEBED_A_B` and, for `serve`, the TOML key `a_b`. A flag
//! wins over a variable, and a variable over the file.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValue;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};

/// The flags that are settings. Others, such as `--force`, are for one use only.
pub(crate) const CLIENT_SETTINGS: [&str; 9] =
    ["data-dir", "journal-dir", "url", "admin-url", "lake", "format", "token", "token-file", "ca"];
/// The commands that take all of a server's settings.
pub(crate) const SERVER_COMMANDS: [&str; 2] = ["serve", "config"];
pub(crate) const FORMAT: &str = "format";
const PREFIX: &str = "LAKEBED_";
/// Others use the prefix too, as Kubernetes does for a service of that name. So a variable is
/// refused only if this many typos, or fewer, part it from a setting.
const MAX_TYPOS: usize = 2;

/// Gives `--format` to each command that has none of its own.
pub(crate) fn with_format(command: Command) -> Command {
    // `LAKEBED_FORMAT` may be meant for `sql`, whose other formats must not fail here.
    let formats = [
        PossibleValue::new("text").aliases(["table", "csv", "parquet", "arrow"]),
        PossibleValue::new("json"),
    ];
    let format =
        Arg::new(FORMAT).long(FORMAT).global(true).value_name("FORMAT").default_value("text");
    let format = format
        .value_parser(formats)
        .help("How to print; json is one value a line")
        .help_heading(None);
    command.mut_subcommands(|own| {
        let has_one = own.get_arguments().any(|arg| arg.get_id() == FORMAT);
        if has_one { own } else { own.arg(format.clone()) }
    })
}

pub(crate) fn asks_for_json(matches: &ArgMatches) -> bool {
    matches
        .try_get_one::<String>(FORMAT)
        .is_ok_and(|format| format.is_some_and(|name| name == "json"))
}

pub(crate) fn with_variables(command: Command) -> Command {
    let is_serve = SERVER_COMMANDS.contains(&command.get_name()) || command.get_name() == "detach";
    // The variable that asks for reports in JSON changes neither a log nor a script.
    let reports = !["serve", "completions"].contains(&command.get_name());
    let is_setting =
        |flag: &&str| (is_serve || CLIENT_SETTINGS.contains(flag)) && (reports || *flag != FORMAT);
    let with_variable = |arg: Arg| match arg.get_long().filter(is_setting) {
        Some(flag) => {
            let variable = variable_of(flag);
            arg.env(variable).hide_env_values(true)
        }
        None => arg,
    };
    command.mut_args(with_variable).mut_subcommands(with_variables)
}

pub(crate) fn variable_of(flag: &str) -> String {
    format!("{PREFIX}{}", flag.replace('-', "_").to_uppercase())
}

/// Returns the flags that a configuration file may hold.
pub(crate) fn settings_of(serve: &Command) -> impl Iterator<Item = &Arg> {
    serve.get_arguments().filter(|arg| !["config", FORMAT, "help"].contains(&arg.get_id().as_str()))
}

/// The known name that is most like a given one.
struct Nearest<T> {
    meant: T,
    /// This is the edit distance between the two names.
    typos: usize,
}

fn nearest<T: AsRef<str>>(name: &str, known: impl Iterator<Item = T>) -> Option<Nearest<T>> {
    let name: String = name.chars().take(100).collect();
    known
        .map(|meant| Nearest { typos: strsim::damerau_levenshtein(&name, meant.as_ref()), meant })
        .min_by_key(|nearest| nearest.typos)
}

fn check_variables(serve: &Command) -> Result<(), clap::Error> {
    let flags =
        || serve.get_arguments().filter_map(Arg::get_long).chain(CLIENT_SETTINGS).chain(["log"]);
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| name.starts_with(PREFIX)) {
        // A short name is near to many others by chance, so it is allowed fewer typos.
        let most = MAX_TYPOS.min((name.len() - PREFIX.len()) / 4);
        if let Some(Nearest { typos: typos @ 1.., meant }) =
            nearest(&name, flags().map(variable_of))
            && typos <= most
        {
            let problem = format!("{name} is not a setting; the nearest is {meant}");
            return Err(clap::Error::raw(ErrorKind::UnknownArgument, problem));
        }
    }
    Ok(())
}

/// Makes the values in the file that `--config` names the defaults of their flags.
pub(crate) fn with_file_defaults(command: Command) -> Result<Command, clap::Error> {
    let matches = command.clone().try_get_matches()?;
    let Some((name, matches)) =
        matches.subcommand().filter(|(name, _)| SERVER_COMMANDS.contains(name))
    else {
        return Ok(command);
    };
    let serve = command.find_subcommand(name).cloned().unwrap_or_default();
    check_variables(&serve)?;
    let Some(path) = matches.get_one::<PathBuf>("config") else { return Ok(command) };
    let invalid = |problem: String| {
        clap::Error::raw(ErrorKind::InvalidValue, format!("{}: {problem}", path.display()))
    };
    let mut defaults = Vec::new();
    for (key, value) in read(path).map_err(invalid)? {
        let Some(flag) = settings_of(&serve).find(|arg| arg.get_id() == &*key) else {
            let keys = settings_of(&serve).map(|arg| arg.get_id().as_str());
            let meant = nearest(&key, keys).map_or("", |nearest| nearest.meant);
            return Err(invalid(format!("{key:?} is not a setting; the nearest is {meant}")));
        };
        let values = match value {
            toml::Value::Array(values) if matches!(flag.get_action(), ArgAction::Append) => values,
            value => vec![value],
        };
        let texts = values.into_iter().map(|value| checked_text(flag, value).map_err(invalid));
        defaults.push((key, texts.collect::<Result<Vec<_>, _>>()?));
    }
    let set_defaults = |serve| {
        defaults.into_iter().fold(serve, |serve: Command, (key, texts)| {
            serve.mut_arg(key, |arg| arg.default_values(texts))
        })
    };
    Ok(command.mut_subcommand(name, set_defaults))
}

/// Returns a value as its flag's text. It is checked here, where the message can still name the file.
pub(crate) fn checked_text(flag: &Arg, value: toml::Value) -> Result<String, String> {
    let key = flag.get_id();
    let text = match value {
        toml::Value::String(text) => text,
        toml::Value::Integer(_) | toml::Value::Float(_) | toml::Value::Boolean(_) => {
            value.to_string()
        }
        toml::Value::Datetime(time) => time.to_string(),
        other => return Err(format!("{key} cannot be a value of type {}", other.type_str())),
    };
    let alone =
        Arg::new("value").allow_hyphen_values(true).value_parser(flag.get_value_parser().clone());
    if let Err(error) = Command::new("").arg(alone).try_get_matches_from(["", "--", &text]) {
        let cause =
            std::error::Error::source(&error).map_or(String::new(), |cause| format!(": {cause}"));
        return Err(format!("{text:?} is not a valid {key}{cause}"));
    }
    Ok(text)
}

pub(crate) fn read(path: &Path) -> Result<toml::Table, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let text =
        String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text, as TOML must be".to_owned())?;
    text.parse().map_err(|error: toml::de::Error| {
        let line = error.span().map_or(1, |span| {
            1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
        });
        format!("line {line}: {}", error.message())
    })
}
