//! A writer of the JSON text in columns, and a reader that is driven by a schema, builds no tree,
//! and leaves numbers as they are spelt.

use std::borrow::Cow;

use lakebed_protocol::Malformed;

use super::{Decoding, Result};
use crate::limits::MAX_VALUE_DEPTH;

#[derive(Clone, Debug)]
pub(super) struct JsonReader<'a> {
    text: &'a str,
    at: usize,
}

/// A member's name.
pub(super) struct Name<'a> {
    pub(super) text: Cow<'a, str>,
    /// The name as it is written, with its quotes.
    pub(super) token: &'a str,
    /// Whether every writer spells the name as `token` has it.
    pub(super) is_plain: bool,
}

/// The characters that no writer escapes.
const IS_PLAIN: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b' ';
    while byte < 0x7f {
        table[byte as usize] = !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&');
        byte += 1;
    }
    table
};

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

    /// Takes a string with its quotes, if every writer spells it so. No white space may come first.
    #[inline(always)]
    pub(super) fn plain_string(&mut self) -> Option<&'a str> {
        let inside = self.text.as_bytes()[self.at..].strip_prefix(b"\"")?;
        let length = inside.iter().position(|byte| !IS_PLAIN[usize::from(*byte)])?;
        (inside[length] == b'"').then(|| self.advance(length + 2))
    }

    /// Takes an integer of up to 18 digits, if every writer spells it so. Returns it with its
    /// token.
    #[inline(always)]
    pub(super) fn plain_integer(&mut self) -> Option<(i64, &'a str)> {
        let rest = &self.text.as_bytes()[self.at..];
        let sign = usize::from(rest.first() == Some(&b'-'));
        let mut value = 0;
        let mut end = sign;
        while let Some(digit @ b'0'..=b'9') = rest.get(end).filter(|_| end < 18) {
            value = value * 10 + i64::from(digit - b'0');
            end += 1;
        }
        let is_plain =
            end > sign && (rest[sign] != b'0' || end == 1) && ends_a_number(rest.get(end));
        is_plain.then(|| (if sign == 1 { -value } else { value }, self.advance(end)))
    }

    /// Takes a double from 1 to ten million with a fraction, if every writer spells it so, and
    /// returns it with its token. A number of up to 15 digits is the shortest spelling of its
    /// double.
    #[inline]
    pub(super) fn plain_fraction(&mut self) -> Option<(f64, &'a str)> {
        let rest = &self.text.as_bytes()[self.at..];
        let digits = |from: usize| {
            rest[from..].iter().take(16).take_while(|byte| byte.is_ascii_digit()).count()
        };
        let point = Some(digits(0))
            .filter(|point| (1..=7).contains(point) && rest.get(*point) == Some(&b'.'))?;
        let end = point + 1 + digits(point + 1);
        let is_plain = end <= 16
            && rest[0] != b'0'
            && matches!(rest[end - 1], b'1'..=b'9')
            && ends_a_number(rest.get(end));
        let value = self.text[self.at..][..end].parse().ok().filter(|_| is_plain)?;
        Some((value, self.advance(end)))
    }

    #[inline]
    fn advance(&mut self, bytes: usize) -> &'a str {
        self.at += bytes;
        &self.text[self.at - bytes..self.at]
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

    /// Reads a number, bare or in quotes.
    pub(super) fn number<N: std::str::FromStr>(&mut self) -> Result<N> {
        let text = if self.peek() == Token::String { self.string()? } else { self.word()?.into() };
        text.parse().map_err(|_| self.expected("a number"))
    }

    /// Checks the next value, and returns it as it is written.
    #[inline]
    pub(super) fn raw_value(&mut self) -> Result<&'a str> {
        self.peek_byte();
        let start = self.at;
        self.skip(0)?;
        Ok(&self.text[start..self.at])
    }

    fn skip(&mut self, depth: usize) -> Result<()> {
        check_depth(depth)?;
        match self.peek() {
            Token::Object => self.object(|reader, _| reader.skip(depth + 1)),
            Token::Array => self.array(|reader| reader.skip(depth + 1)),
            Token::String => self.string().map(drop),
            Token::Word => self.word().map(drop),
        }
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
        mut member: impl FnMut(&mut Self, &Name<'a>) -> Result<()>,
    ) -> Result<()> {
        self.sequence(b'{', b'}', |reader| {
            reader.peek_byte();
            let start = reader.at;
            let plain = reader.plain_string();
            let text = match plain {
                Some(token) => token[1..token.len() - 1].into(),
                None => reader.string()?,
            };
            let name =
                Name { text, token: &reader.text[start..reader.at], is_plain: plain.is_some() };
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

#[inline]
fn ends_a_number(next: Option<&u8>) -> bool {
    matches!(next, Some(b',' | b'}' | b']' | b'\n'))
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

/// Compact JSON, for a column of text.
#[derive(Debug, Default)]
pub(super) struct JsonText(pub(super) Vec<u8>);

impl JsonText {
    pub(super) fn push(&mut self, mark: u8) {
        self.0.push(mark);
    }

    pub(super) fn word(&mut self, word: impl ToString) {
        self.0.extend_from_slice(word.to_string().as_bytes());
    }

    /// What JSON has no number for becomes a string.
    pub(super) fn float(&mut self, value: impl Into<f64> + std::fmt::Debug + Copy) {
        match value.into() {
            f64::INFINITY => self.word(r#""Infinity""#),
            f64::NEG_INFINITY => self.word(r#""-Infinity""#),
            wide if wide.is_nan() => self.word(r#""NaN""#),
            _ => self.word(format_args!("{value:?}")),
        }
    }

    pub(super) fn string(&mut self, text: &str, decoding: &mut Decoding) -> Result<()> {
        let before = self.0.len();
        serde_json::to_writer(&mut self.0, text).map_err(Malformed::new)?;
        decoding.spend_text(self.0.len() - before)
    }

    pub(super) fn name(&mut self, name: &str, decoding: &mut Decoding) -> Result<()> {
        self.separate();
        self.string(name, decoding).map(|()| self.push(b':'))
    }

    /// Writes a comma, unless this is the first item.
    pub(super) fn separate(&mut self) {
        if !matches!(self.0.last(), Some(b'[' | b'{')) {
            self.push(b',');
        }
    }
}
