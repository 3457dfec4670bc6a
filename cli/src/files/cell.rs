//! A value of a text file, before its type is known.

use std::borrow::Cow;

/// A column of a table can be no deeper.
pub(super) const MAX_DEPTH: usize = 24;
const MAX_QUOTED_CHARS: usize = 40;

pub(super) type Member<'a> = (Cow<'a, str>, Cell<'a>);
/// Is handed each record, with the number of its first line.
pub(super) type Visit<'v> = &'v mut dyn FnMut(u64, &Cell) -> crate::Result<()>;

#[derive(Debug, PartialEq)]
pub(super) enum Cell<'a> {
    Null,
    /// Null by a word such as `NA`, which may have been meant as text.
    NullWord(&'a str),
    Text(Cow<'a, str>, Origin),
    /// Both with their JSON.
    List(Vec<Cell<'a>>, &'a str),
    Record(Vec<Member<'a>>, &'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Csv,
    /// A quoted `NA`, say: text in a column of text, and null in any other.
    CsvTextOrNull,
    JsonString,
    /// A number, `true` or `false`.
    JsonToken,
}

impl Cell<'_> {
    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Null | Self::NullWord(_))
    }

    pub(super) fn text(&self) -> &str {
        match self {
            Self::Null => "",
            Self::Text(text, _) => text,
            Self::NullWord(text) | Self::List(_, text) | Self::Record(_, text) => text,
        }
    }

    /// For a message.
    pub(super) fn quoted(&self) -> String {
        let mut chars = self.text().chars();
        let start: String = chars.by_ref().take(MAX_QUOTED_CHARS).collect();
        format!("{start:?}{}", if chars.next().is_some() { "…" } else { "" })
    }
}

/// A column's name as Avro allows it: letters, digits and `_`, and no digit first.
pub(crate) fn field_name(column: &str) -> String {
    let words = column.split(|c: char| !c.is_alphanumeric() && c != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        name
    } else {
        format!("_{name}")
    }
}
