//! CSV and JSON Lines. They are read once for their types, and once more to be encoded.

use std::io;

use apache_avro::Schema;
use encoding_rs::Encoding;
use indicatif::ProgressBar;
use serde_json::json;

use super::cell::{Cell, Visit};
use super::csv_layout::Layout;
use super::encoder::{Encoder, field_for};
use super::inference::{Column, Survey};
use super::input::END_OF_SAMPLE;
use super::lines::Lines;
use super::spelling::{Place, Spelling};
use super::{AvroSchema, Format, Input, Records, Take, json_lines, within};
use crate::{Error, Result, output};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "CSV and JSON Lines")]
pub(crate) struct TextFlags {
    /// A cell that is null, unless it is quoted in a text column. May be repeated [default: NA, and an empty one]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,
    /// What parts the cells: a character, or tab [default: whichever of , ; | and tab suits]
    #[arg(long, value_name = "MARK", value_parser = delimiter)]
    pub(super) delimiter: Option<char>,
    /// The line that has the columns' names [default: the first below any title]
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) header_line: Option<u64>,
    /// The columns' names, with commas. The file then has no header, but for --header-line
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) columns: Vec<String>,
    /// How dates are written, such as %d/%m/%Y [default: as the values show]
    #[arg(long, value_name = "FORMAT", value_parser = date_format)]
    date_format: Option<String>,
    /// What stands before a fraction [default: as the values show]
    #[arg(long, value_name = "MARK", value_parser = [".", ","])]
    decimal_mark: Option<String>,
    /// That of text without a byte order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

/// The schema that text is to have.
#[derive(Default)]
pub(crate) struct Target {
    /// The user's, or else the topic's, to which columns that it lacks are added.
    pub(crate) schema: Option<AvroSchema>,
    pub(crate) is_given: bool,
    /// Fields that will not be sent, so that their values do not matter.
    pub(crate) dropped: Vec<String>,
}

struct TextFile {
    input: Input,
    /// Of CSV.
    layout: Option<Layout>,
}

fn delimiter(text: &str) -> Result<char> {
    let mark = if ["tab", "\\t"].contains(&text) { Ok('\t') } else { text.parse() };
    mark.ok()
        .filter(|mark| !"\"\r\n".contains(*mark))
        .ok_or("expected one character, or tab".into())
}

fn date_format(text: &str) -> Result<String> {
    Ok(chrono::format::StrftimeItems::new(text).parse().map(|_| text.to_owned())?)
}

fn encoding(text: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(text.as_bytes()).ok_or("that encoding is unknown".into())
}

pub(super) fn is_end_of_sample(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == END_OF_SAMPLE)
}

pub(super) fn open(
    inputs: Vec<(Format, Input)>,
    mut flags: TextFlags,
    target: Target,
    progress: ProgressBar,
) -> Result<Records> {
    if flags.null.is_empty() {
        flags.null = vec![String::new(), "NA".to_owned()];
    }
    let spelling = Spelling {
        has_decimal_comma: flags.decimal_mark.as_ref().map(|mark| mark == ","),
        date_format: flags.date_format.clone(),
        drops_zeros: target.is_given,
        ..Spelling::default()
    };
    let mut survey = Survey { spelling, columns: 0 };
    let (mut root, mut files) = (Column::default(), Vec::new());
    progress.set_message("Looking");
    for (format, input) in inputs {
        let name = input.name.clone();
        let surveyed = TextFile::new(format, input, &flags)
            .and_then(|file| file.survey(&mut root, &mut survey, &flags, &progress).map(|()| file));
        files.push(surveyed.map_err(within(name))?);
    }
    progress.reset();

    root.take_as_text(|name| target.takes_as_text(name));
    let mut delimiters = files.iter().filter_map(|file| Some(file.layout.as_ref()?.delimiter));
    let point_is_usual = delimiters.all(|delimiter| delimiter != ';');
    let mut spelling = Spelling { point_is_usual, ..survey.spelling };
    spelling.decide(&root.clues())?;
    let schema = target.schema_for(&root, &spelling)?;
    let texts = schema
        .fields()
        .iter()
        .filter(|field| is_text(&field.schema) && !target.dropped.contains(&field.name));
    for warning in texts.filter_map(|field| root.null_word_warning(&field.name)) {
        progress.suspend(|| output::warn(warning));
    }

    let encoder = Encoder { schema: schema.clone(), spelling };
    let read = move |take: Take| {
        let mut value = Vec::new();
        for TextFile { input, layout } in files {
            let name = input.name.clone();
            let reader = progress.wrap_read(input.into_reader().map_err(within(&name))?);
            let outcome = read_cells(reader, layout.as_ref(), &flags, &mut |_, record| {
                value.clear();
                encoder.encode(record, &mut value).and_then(|()| take(&value))
            });
            outcome.map_err(within(name))?;
        }
        Ok(())
    };
    Ok(Records { schema, read: Box::new(read) })
}

fn read_cells(
    reader: impl io::Read + Send + 'static,
    layout: Option<&Layout>,
    flags: &TextFlags,
    visit: Visit,
) -> Result<()> {
    let lines = Lines::new(reader, flags.encoding);
    match layout {
        Some(layout) => layout.read(lines, &flags.null, visit),
        None => json_lines::read(lines, visit),
    }
}

impl TextFile {
    fn new(format: Format, input: Input, flags: &TextFlags) -> Result<Self> {
        let open = || Ok(Lines::new(input.sample()?, flags.encoding));
        let layout = (format == Format::Csv).then(|| Layout::find(open, flags)).transpose()?;
        Ok(Self { input, layout })
    }

    fn survey(
        &self,
        root: &mut Column,
        survey: &mut Survey,
        flags: &TextFlags,
        progress: &ProgressBar,
    ) -> Result<()> {
        for (hint, name) in self.layout.iter().flat_map(Layout::columns).enumerate() {
            root.member(name, hint, survey)?;
        }
        let (mut place, mut totals) = (Place(self.input.name.as_str().into(), 0), None);
        let reader = progress.wrap_read(self.input.sample()?);
        let outcome = read_cells(reader, self.layout.as_ref(), flags, &mut |line, record| {
            place.1 = line;
            totals = is_totals(record).then_some(line);
            root.see(record, &place, survey)
        });
        outcome.or_else(|error| if is_end_of_sample(&error) { Ok(()) } else { Err(error) })?;

        let warn = |line: Option<u64>, text: &str| {
            let warning = line.map(|line| format!("{}: line {line}: {text}", self.input.name));
            warning.into_iter().for_each(|warning| progress.suspend(|| output::warn(warning)));
        };
        if let Some(layout) = &self.layout {
            warn(layout.title, "this is passed over as a title; if it is none, give --header-line");
            warn(totals, "this looks like a row of totals, and is sent like any other");
        }
        Ok(())
    }
}

fn is_totals(record: &Cell) -> bool {
    let Cell::Record(members, _) = record else { return false };
    let first = members.iter().map(|(_, cell)| cell.text()).find(|text| !text.is_empty());
    let words = ["total", "totals", "total:", "grand total"];
    first.is_some_and(|text| words.iter().any(|word| text.eq_ignore_ascii_case(word)))
}

fn is_text(schema: &Schema) -> bool {
    match schema {
        Schema::Union(union) => union.variants().iter().any(is_text),
        other => matches!(other, Schema::String),
    }
}

impl Target {
    fn takes_as_text(&self, name: &str) -> bool {
        let fields = self.schema.as_ref().map_or(&[][..], AvroSchema::fields);
        match field_for(fields, name, 0) {
            Some(index) => is_text(&fields[index].schema),
            None => self.dropped.iter().any(|dropped| dropped == name),
        }
    }

    fn schema_for(&self, root: &Column, spelling: &Spelling) -> Result<AvroSchema> {
        let empty = || AvroSchema::new(json!({"type": "record", "name": "Record", "fields": []}));
        let base = self.schema.clone().map_or_else(empty, Ok)?;
        let mut json = base.json.clone();
        // A record that is added must not take the name of one that is there.
        let mut records =
            json.to_string().matches("\"record\"").count() - usize::from(self.schema.is_none());
        let fields = json.get_mut("fields").and_then(|fields| fields.as_array_mut());
        let fields = fields.ok_or("rows need a schema that is a record")?;
        for (field, warnings) in root.fields(spelling, &mut records) {
            let name = field["name"].as_str().unwrap_or_default();
            let is_wanted = !self.is_given || self.dropped.iter().any(|dropped| dropped == name);
            if is_wanted && field_for(base.fields(), name, 0).is_none() {
                warnings.into_iter().for_each(output::warn);
                fields.push(field);
            }
        }
        if fields.is_empty() {
            Err("there is no record to send".into())
        } else {
            AvroSchema::new(json)
        }
    }
}
