//! A JSON reader that is driven by a schema, builds no tree, and leaves numbers as they are spelt.

use std::borrow::Cow;

use lakebed_protocol::Malformed;

use super::Result;
use crate::limits::MAX_VALUE_DEPTH;

#[derive(Clone, Debug)]
pub(super) struct JsonReader<'a> {
    text: &'a str,
    at: usize,
}

/// What the next value is, by its first character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Object,
    Array,
    String,
    /// A number, `true`, `false`, `null`, or Python's `NaN` and `Infinity`.
    Word,
}

impl<'a> JsonReader<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    #[cold]
    pub(super) fn expected(&self, what: &str) -> Malformed {
        Malformed::new(format_args!(
            "the JSON is not valid: {what} is expected at byte {}",
            self.at
        ))
    }

    #[inline]
    fn peek_byte(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                byte => return byte.copied(),
            }
        }
    }

    #[inline]
    pub(super) fn peek(&mut self) -> Token {
        match self.peek_byte() {
            Some(b'{') => Token::Object,
            Some(b'[') => Token::Array,
            Some(b'"') => Token::String,
            _ => Token::Word,
        }
    }

    #[inline]
    fn take_if(&mut self, byte: u8) -> bool {
        let found = self.peek_byte() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn take(&mut self, byte: u8) -> Result<()> {
        if self.take_if(byte) { Ok(()) } else { Err(self.expected(&format!("'{}'", byte as char))) }
    }

    #[inline]
    pub(super) fn take_null(&mut self) -> bool {
        let found = self.peek_byte() == Some(b'n') && self.text[self.at..].starts_with("null");
        self.at += 4 * usize::from(found);
        found
    }

    pub(super) fn end(&mut self) -> Result<()> {
        self.peek_byte().map_or(Ok(()), |_| Err(self.expected("the end")))
    }

    #[inline]
    pub(super) fn word(&mut self) -> Result<&'a str> {
        self.peek_byte();
        let rest = &self.text[self.at..];
        let is_part =
            |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
        let word = &rest[..rest.bytes().take_while(is_part).count()];
        if !is_number(word)
            && !["true", "false", "null", "NaN", "Infinity", "-Infinity"].contains(&word)
        {
            return Err(self.expected("a value"));
        }
        self.at += word.len();
        Ok(word)
    }

    /// A string's text. Half a surrogate pair reads as U+FFFD.
    #[inline]
    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        self.take(b'"')?;
        let mut text = Cow::Borrowed(self.plain_run());
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b'"') => {
                    self.at += 1;
                    return Ok(text);
                }
                Some(b'\\') => text.to_mut().push(self.escape()?),
                _ => return Err(self.expected("the end of a string")),
            }
            text.to_mut().push_str(self.plain_run());
        }
    }

    #[inline]
    fn plain_run(&mut self) -> &'a str {
        let rest = &self.text[self.at..];
        let end = rest
            .bytes()
            .position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))
            .unwrap_or(rest.len());
        self.at += end;
        &rest[..end]
    }

    fn escape(&mut self) -> Result<char> {
        let character = match self.text.as_bytes().get(self.at + 1) {
            Some(byte @ (b'"' | b'\\' | b'/')) => *byte as char,
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => {
                let first = self.code_unit(self.at).ok_or_else(|| self.expected("an escape"))?;
                let units = [first].into_iter().chain(self.code_unit(self.at + 6));
                let character = char::decode_utf16(units).next().and_then(|unit| unit.ok());
                self.at += 6 * character.map_or(1, char::len_utf16);
                return Ok(character.unwrap_or(char::REPLACEMENT_CHARACTER));
            }
        };
        self.at += 2;
        Ok(character)
    }

    fn code_unit(&self, at: usize) -> Option<u16> {
        let digits = self.text.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    }

    /// Calls `item` at each item of an array.
    #[inline]
    pub(super) fn array(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(b'[', b']', item)
    }

    /// Calls `member` at each member's value, with its name.
    #[inline]
    pub(super) fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        self.sequence(b'{', b'}', |reader| {
            let name = reader.string()?;
            reader.take(b':')?;
            member(reader, &name)
        })
    }

    #[inline]
    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.take(open)?;
        if self.take_if(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.take_if(b',') {
                return self.take(close);
            }
        }
    }
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    match depth > MAX_VALUE_DEPTH {
        true => Err(Malformed::new(format_args!("it nests more than {MAX_VALUE_DEPTH} deep"))),
        false => Ok(()),
    }
}

#[inline]
pub(super) fn is_number(word: &str) -> bool {
    fn digits(text: &[u8]) -> Option<&[u8]> {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| &text[count..])
    }
    let unsigned = word.strip_prefix('-').unwrap_or(word).as_bytes();
    let after_integer =
        if let [b'0', rest @ ..] = unsigned { Some(rest) } else { digits(unsigned) };
    let after_fraction = match after_integer {
        Some([b'.', rest @ ..]) => digits(rest),
        other => other,
    };
    let after_exponent = match after_fraction {
        Some([b'e' | b'E', b'+' | b'-', rest @ ..] | [b'e' | b'E', rest @ ..]) => digits(rest),
        other => other,
    };
    after_exponent.is_some_and(<[u8]>::is_empty)
}

/// Writes a string for JSON text in a column.
pub(super) fn put_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes every write");
}

/// Writes a number for JSON text in a column. What JSON has no number for becomes a string.
pub(super) fn put_float<F: Into<f64> + std::fmt::Debug + Copy>(out: &mut Vec<u8>, value: F) {
    match value.into() {
        f64::INFINITY => put_string(out, "Infinity"),
        f64::NEG_INFINITY => put_string(out, "-Infinity"),
        wide if wide.is_nan() => put_string(out, "NaN"),
        _ => out.extend_from_slice(format!("{value:?}").as_bytes()),
    }
}

impl JsonReader<'_> {
    /// Reads a number, bare or in quotes.
    pub(super) fn number<N: std::str::FromStr>(&mut self) -> Result<N> {
        let text = if self.peek() == Token::String { self.string()? } else { self.word()?.into() };
        text.parse().map_err(|_| self.expected("a number"))
    }
}
