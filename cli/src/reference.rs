//! Makes the manual's pages on commands and settings, and fails if those in the repository differ.

use std::fmt::Write;
use std::path::Path;

use clap::{Arg, Command};

use crate::config;

const NOTICE: &str = "<!-- `make reference` writes this page from the code. -->";

/// Text as it must stand in a table's cell.
fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('<', "&lt;").replace('\n', " ")
}

fn spelling(arg: &Arg) -> String {
    let value = arg.get_value_names().and_then(|names| names.first()).map(ToString::to_string);
    let value = value.unwrap_or_else(|| arg.get_id().as_str().to_uppercase());
    match arg.get_long() {
        Some(flag) if arg.get_action().takes_values() => format!("--{flag} {value}"),
        Some(flag) => format!("--{flag}"),
        None => value,
    }
}

fn description(arg: &Arg) -> String {
    let mut parts = Vec::from_iter(arg.get_help().map(ToString::to_string));
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values();
        let choices = Vec::from_iter(choices.iter().map(|choice| choice.get_name()));
        if !choices.is_empty() && !choices.contains(&"true") {
            parts.push(format!("[one of: {}]", choices.join(", ")));
        }
        let defaults = arg.get_default_values().iter();
        parts.extend(defaults.map(|value| format!("[default: {}]", value.to_string_lossy())));
    }
    cell(parts.join(" "))
}

fn write_command(page: &mut String, command: &Command, path: &str) {
    let shown = || command.get_arguments().filter(|arg| !arg.is_hide_set());
    let is_always_given = |arg: &&Arg| arg.is_positional() || arg.is_required_set();
    let mut usage = path.to_owned();
    for arg in shown().filter(is_always_given) {
        match arg.is_required_set() {
            true => write!(usage, " {}", spelling(arg)).unwrap(),
            false => write!(usage, " [{}]", spelling(arg)).unwrap(),
        }
    }
    let level = "#".repeat(path.split(' ').count());
    let about = cell(command.get_about().unwrap());
    writeln!(page, "\n{level} {path}\n\n{about}.").unwrap();
    if usage != path {
        writeln!(page, "\n`{usage}`").unwrap();
    }

    let has_own_format = command.get_name() == "sql";
    let is_told = |arg: &&Arg| has_own_format || arg.get_id() != config::FORMAT;
    let rows = shown().filter(is_told).filter(|arg| !description(arg).is_empty());
    let rows = rows.map(|arg| format!("| `{}` | {} |\n", cell(spelling(arg)), description(arg)));
    let rows = String::from_iter(rows);
    if config::SERVER_COMMANDS.contains(&command.get_name()) {
        page.push_str("\nIt takes all [settings](settings.md).\n");
    } else if !rows.is_empty() {
        let heading = if command.has_subcommands() { "flag of each verb" } else { "argument" };
        write!(page, "\n| {heading} | meaning |\n|---|---|\n{rows}").unwrap();
    }

    if command.has_subcommands() {
        for inner in command.get_subcommands() {
            write_command(page, inner, &format!("{path} {}", inner.get_name()));
        }
    } else {
        let help = command.get_after_help().unwrap().to_string();
        let examples = Vec::from_iter(help.lines().skip(1).map(str::trim));
        writeln!(page, "\n```sh\n{}\n```", examples.join("\n")).unwrap();
    }
}

fn commands_page() -> String {
    let mut page = format!(
        "# Commands\n\n{NOTICE}\n\n\
         `lakebed COMMAND --help` prints the same. A topic is written `tenant/namespace/topic`, or as its\n\
         name alone if it is in `public/default`.\n\n\
         With `--format json`, each report is one line of JSON, and a command that reports nothing prints\n\
         nothing. The exit code is 0 for success or a closed pipe, 1 for a failure, and 2 for a flag or a\n\
         setting that is unknown or has an invalid value.\n\n\
         These flags can also be given as variables: {}.\n\n\
         | command | does |\n|---|---|\n",
        config::CLIENT_SETTINGS.map(|flag| format!("`{}`", config::variable_of(flag))).join(", ")
    );
    let root = crate::definition();
    for command in root.get_subcommands() {
        let name = command.get_name();
        let about = cell(command.get_about().unwrap());
        writeln!(page, "| [`{name}`](#lakebed-{name}) | {about} |").unwrap();
    }
    for command in root.get_subcommands() {
        write_command(&mut page, command, &format!("lakebed {}", command.get_name()));
    }
    page
}

fn settings_page() -> String {
    let mut page = format!(
        "# Settings\n\n{NOTICE}\n\n\
         These are the flags of `lakebed serve`. A flag `--a-b` is also the variable `LAKEBED_A_B`, and the key\n\
         `a_b` in the TOML file that `--config` names. A flag wins over a variable, and a variable over the file.\n\
         `lakebed config` takes the same flags, and prints every setting with its source, without secrets.\n\n\
         An unknown flag or key is refused, and the error names the nearest one. So is a variable that is one or\n\
         two letters away from a setting's. Other variables pass, since Kubernetes gives some the same prefix.\n\n\
         A size is written `100`, `10M` or `16G`, and a time `500ms`, `10s`, `10m`, `5h`, `3d` or `2w`.\n"
    );
    let root = crate::definition();
    let serve = root.find_subcommand("serve").unwrap();
    let settings = || config::settings_of(serve).filter(|arg| !arg.is_hide_set());
    let mut headings = Vec::new();
    for heading in settings().map(Arg::get_help_heading) {
        if !headings.contains(&heading) {
            headings.push(heading);
        }
    }
    for heading in headings {
        let title = heading.unwrap_or("The server");
        writeln!(page, "\n## {title}\n\n| flag | meaning |\n|---|---|").unwrap();
        for arg in settings().filter(|arg| arg.get_help_heading() == heading) {
            writeln!(page, "| `{}` | {} |", cell(spelling(arg)), description(arg)).unwrap();
        }
    }
    page
}

#[test]
fn the_manuals_reference_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference");
    for (name, page) in [("commands.md", commands_page()), ("settings.md", settings_page())] {
        if std::env::var_os("WRITE_REFERENCE").is_some() {
            std::fs::write(folder.join(name), &page).unwrap();
        }
        let stored = std::fs::read_to_string(folder.join(name)).unwrap();
        assert!(stored == page, "docs/reference/{name} is stale: run `make reference`");
    }
}
