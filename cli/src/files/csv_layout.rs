//! Where a CSV file's table begins, what parts its cells, and what its columns are called.

use std::collections::HashMap;

use super::cell::{Cell, Origin, Visit, field_name};
use super::csv::{self, Field};
use super::lines::{Lines, on_line};
use super::text_file::{TextFlags, is_end_of_sample};
use super::{numbers, times};
use crate::Result;

/// Of those that suit equally, the last is taken.
const DELIMITERS: [char; 4] = [',', '|', ';', '\t'];
const ROWS_TO_JUDGE_BY: usize = 100;

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) delimiter: char,
    /// The lines up to this one hold no data.
    header_line: u64,
    /// Empty for a column that has none.
    names: Vec<String>,
    /// The first line that is passed over as a title.
    pub(super) title: Option<u64>,
}

struct Row {
    line: u64,
    cells: Vec<String>,
}

impl Layout {
    /// `open` reads the file from its start.
    pub(super) fn find(open: impl Fn() -> Result<Lines>, flags: &TextFlags) -> Result<Self> {
        let mut first_line = String::new();
        open()?.append_to(&mut first_line)?;
        // Excel's way to name the delimiter.
        let named = first_line.strip_prefix("sep=").and_then(|rest| rest.chars().next());
        let skipped = flags.header_line.map_or(named.is_some().into(), |line| line - 1);
        let known = flags.delimiter.or(named).map(|delimiter| vec![delimiter]);
        let mut readings = Vec::new();
        for delimiter in known.unwrap_or(DELIMITERS.into()) {
            readings.push((delimiter, first_rows(open()?, skipped, delimiter)));
        }
        let merit = |(delimiter, (rows, _)): &(char, (Vec<Row>, _))| match usual_width(rows) {
            (_, ..=1) => (0, usize::from(*delimiter == DELIMITERS[0])),
            usual => usual,
        };
        let (delimiter, (rows, outcome)) =
            readings.into_iter().max_by_key(merit).ok_or("no delimiter has been tried")?;
        let layout = |header_line, names, title| Self { delimiter, header_line, names, title };
        if !flags.columns.is_empty() {
            let names = flags.columns.clone();
            return Ok(layout(flags.header_line.unwrap_or(skipped), names, None));
        }
        let Some(first) = rows.first() else {
            return outcome.and(Err("it is empty, with not even a header".into()));
        };
        let header = if flags.header_line.is_some() { first } else { header_among(&rows)? };
        check_names(&header.cells).map_err(on_line(header.line))?;
        let title = Some(first.line).filter(|line| *line != header.line);
        Ok(layout(header.line, header.cells.clone(), title))
    }

    /// Those that the header names.
    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str).filter(|name| !name.is_empty())
    }

    /// A cell is null if it is one of `nulls`.
    pub(super) fn read(&self, mut lines: Lines, nulls: &[String], visit: Visit) -> Result<()> {
        skip(&mut lines, self.header_line.saturating_sub(1))?;
        let least = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        csv::read_rows(&mut lines, self.delimiter, |line, fields| {
            if line <= self.header_line {
                return Ok(true);
            }
            let mut extra = fields.iter().skip(self.names.len());
            if fields.len() < least || extra.any(|field| !field.text.is_empty()) {
                let (cells, delimiter) = (fields.len(), self.delimiter);
                return Err(on_line(line)(format_args!(
                    "it has {cells} cell{}, parted by {delimiter:?}, where the header has {least}",
                    if cells == 1 { "" } else { "s" }
                )));
            }
            let mut members = Vec::with_capacity(fields.len());
            for (index, (name, field)) in self.names.iter().zip(&fields).enumerate() {
                if !name.is_empty() {
                    members.push((name.into(), cell_of(field, nulls)));
                } else if !field.text.is_empty() {
                    members.push((format!("column_{}", index + 1).into(), cell_of(field, nulls)));
                }
            }
            visit(line, &Cell::Record(members, "")).map_err(on_line(line)).map(|()| true)
        })
    }
}

fn cell_of<'a>(field: &'a Field, nulls: &[String]) -> Cell<'a> {
    let text = &*field.text;
    match (nulls.iter().any(|null| null == text), text.is_empty()) {
        (true, true) => Cell::Null,
        (true, false) if !field.is_quoted => Cell::NullWord(text),
        (false, false) => Cell::Text(text.into(), Origin::Csv),
        _ => Cell::Text(text.into(), Origin::CsvTextOrNull),
    }
}

fn skip(lines: &mut Lines, count: u64) -> Result<()> {
    while lines.number < count && lines.append_to(&mut String::new())? {}
    Ok(())
}

/// With the error that has ended them early.
fn first_rows(mut lines: Lines, skipped: u64, delimiter: char) -> (Vec<Row>, Result<()>) {
    let mut rows = Vec::new();
    let outcome = skip(&mut lines, skipped).and_then(|()| {
        csv::read_rows(&mut lines, delimiter, |line, fields| {
            let cells = fields.iter().map(|field| field.text.trim().to_owned()).collect();
            rows.push(Row { line, cells });
            Ok(rows.len() < ROWS_TO_JUDGE_BY)
        })
    });
    (rows, outcome.or_else(|error| if is_end_of_sample(&error) { Ok(()) } else { Err(error) }))
}

/// How many rows have the commonest number of cells, and that number.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let count = |width| rows.iter().filter(|row| row.cells.len() == width).count();
    rows.iter().map(|row| (count(row.cells.len()), row.cells.len())).max().unwrap_or_default()
}

/// The first row that names every column which has values, and holds no values itself.
fn header_among(rows: &[Row]) -> Result<&Row> {
    let is_filled =
        |row: &Row, column| row.cells.get(column).is_some_and(|cell: &String| !cell.is_empty());
    // An index, in the first column, often has no name.
    let used: Vec<_> = (1..usual_width(rows).1)
        .filter(|column| rows.iter().any(|row| is_filled(row, *column)))
        .collect();
    let is_whole = |row: &&Row| used.iter().all(|column| is_filled(row, *column));
    let has_values = |row: &Row| row.cells.iter().any(|cell| is_value(cell));
    let header = rows.iter().find(is_whole).filter(|row| !has_values(row)).unwrap_or(&rows[0]);
    // Where all is text, only its looks tell a title from a header that has a gap.
    let above: Vec<_> = rows.iter().take_while(|row| row.line < header.line).collect();
    let is_title = |row: &&Row| {
        (1..row.cells.len()).all(|column| !is_filled(row, column))
            && (row.cells.len() > 1 || header.line > rows[0].line + above.len() as u64)
    };
    if !above.iter().all(is_title) && !rows[above.len()..].iter().any(has_values) {
        return Err(on_line(rows[0].line)(format_args!(
            "this or line {} may be the header; give --header-line, and perhaps --delimiter",
            header.line
        )));
    }
    match header.cells.iter().find(|cell| is_value(cell)) {
        None => Ok(header),
        Some(value) => Err(on_line(header.line)(format_args!(
            "{value:?} is no name for a column; give --header-line with the line that has the \
             names, or --columns if none has"
        ))),
    }
}

fn is_value(cell: &str) -> bool {
    let is_number = [false, true].iter().any(|comma| numbers::plain(cell, *comma).is_some());
    is_number || [false, true].iter().any(|day_first| times::read(cell, *day_first, None).is_some())
}

fn check_names(names: &[String]) -> Result<()> {
    let mut seen = HashMap::new();
    for name in names.iter().filter(|name| !name.is_empty()) {
        if let Some(other) = seen.insert(field_name(name), name) {
            return Err(format!(
                "the columns {other:?} and {name:?} would have one name; give --columns with \
                 --header-line"
            )
            .into());
        }
    }
    Ok(())
}
