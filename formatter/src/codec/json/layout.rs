//! Where a writer puts white space.

/// A layout is noted as this number: three flags, and above them the indent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layout(pub(super) u64);

const SPACE_AFTER_COLON: u64 = 1;
const SPACE_AFTER_COMMA: u64 = 2;
const FINAL_NEWLINE: u64 = 4;
const INDENT_SHIFT: u32 = 3;
/// An indent is 0 for all on one line, up to 8 spaces, or this for a tab.
const TAB: u64 = 9;

impl Layout {
    /// The layout of Python's Pulsar client, which also writes bytes as text.
    pub(super) const PYTHON: Self = Self(SPACE_AFTER_COLON | 1 << INDENT_SHIFT);

    /// Guesses from the first of each kind of punctuation. A wrong guess only costs exactness.
    pub(super) fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let indent = match bytes.get(1..).unwrap_or_default() {
            [b'\n', b'\t', ..] => TAB,
            [b'\n', rest @ ..] => {
                rest.iter().take(8).take_while(|byte| **byte == b' ').count() as u64
            }
            _ => 0,
        };
        let mut colon = None;
        let mut comma = None;
        let mut at = 0;
        let mut is_in_string = false;
        while at < bytes.len() && (colon.is_none() || comma.is_none()) {
            match bytes[at] {
                b'"' => is_in_string = !is_in_string,
                b'\\' => at += 1,
                b':' if !is_in_string => colon = colon.or(Some(bytes.get(at + 1) == Some(&b' '))),
                b',' if !is_in_string => comma = comma.or(Some(bytes.get(at + 1) == Some(&b' '))),
                _ => {}
            }
            at += 1;
        }
        let flag = |is_set: Option<bool>, flag: u64| if is_set == Some(true) { flag } else { 0 };
        Self(
            flag(colon, SPACE_AFTER_COLON)
                | flag(comma, SPACE_AFTER_COMMA)
                | flag(Some(text.ends_with('\n')), FINAL_NEWLINE)
                | indent << INDENT_SHIFT,
        )
    }
}

/// Where the text of a document goes.
pub(super) trait Output {
    fn push(&mut self, byte: u8);
    fn repeat(&mut self, byte: u8, count: usize);
}

impl Output for &mut Vec<u8> {
    #[inline(always)]
    fn push(&mut self, byte: u8) {
        Vec::push(self, byte);
    }

    fn repeat(&mut self, byte: u8, count: usize) {
        self.resize(self.len() + count, byte);
    }
}

/// Compares what is written with a payload, and keeps nothing.
pub(super) struct Comparison<'a> {
    /// What has yet to be written, or `None` after a difference.
    rest: Option<&'a [u8]>,
}

impl<'a> Comparison<'a> {
    pub(super) fn with(payload: &'a str) -> Self {
        Self { rest: Some(payload.as_bytes()) }
    }

    /// A token is nearly always the very part of the payload that comes next.
    #[inline(always)]
    pub(super) fn write(&mut self, token: &str) {
        self.rest = self.rest.and_then(|rest| {
            let (next, later) = rest.split_at_checked(token.len())?;
            (next.as_ptr() == token.as_ptr() || next == token.as_bytes()).then_some(later)
        });
    }

    pub(super) fn is_equal(&self) -> bool {
        self.rest.is_some_and(<[u8]>::is_empty)
    }
}

impl Output for Comparison<'_> {
    #[inline(always)]
    fn push(&mut self, byte: u8) {
        self.rest = self.rest.and_then(|rest| rest.strip_prefix(&[byte]));
    }

    fn repeat(&mut self, byte: u8, count: usize) {
        self.rest = self.rest.and_then(|rest| {
            let (next, later) = rest.split_at_checked(count)?;
            next.iter().all(|own| *own == byte).then_some(later)
        });
    }
}

/// Writes the punctuation and white space of objects and arrays.
pub(super) struct Punctuation<O> {
    pub(super) out: O,
    pub(super) layout: Layout,
    depth: usize,
    has_items: bool,
}

impl<O: Output> Punctuation<O> {
    pub(super) fn new(out: O, layout: Layout) -> Self {
        Self { out, layout, depth: 0, has_items: false }
    }

    #[inline(always)]
    pub(super) fn open(&mut self, bracket: u8) {
        self.out.push(bracket);
        self.depth += 1;
        self.has_items = false;
    }

    #[inline(always)]
    pub(super) fn before_item(&mut self) {
        if std::mem::replace(&mut self.has_items, true) {
            self.put(b',', SPACE_AFTER_COMMA);
        }
        self.new_line();
    }

    #[inline(always)]
    pub(super) fn after_name(&mut self) {
        self.put(b':', SPACE_AFTER_COLON);
    }

    #[inline(always)]
    pub(super) fn close(&mut self, bracket: u8) {
        self.depth -= 1;
        if std::mem::replace(&mut self.has_items, true) {
            self.new_line();
        }
        self.out.push(bracket);
    }

    pub(super) fn finish(&mut self) {
        if self.layout.0 & FINAL_NEWLINE != 0 {
            self.out.push(b'\n');
        }
    }

    #[inline(always)]
    fn put(&mut self, mark: u8, space_flag: u64) {
        self.out.push(mark);
        if self.layout.0 & space_flag != 0 {
            self.out.push(b' ');
        }
    }

    #[inline(always)]
    fn new_line(&mut self) {
        if self.layout.0 >> INDENT_SHIFT != 0 {
            self.indent();
        }
    }

    fn indent(&mut self) {
        let (filler, width) = match self.layout.0 >> INDENT_SHIFT {
            spaces @ ..TAB => (b' ', spaces as usize),
            _ => (b'\t', 1),
        };
        self.out.push(b'\n');
        self.out.repeat(filler, width * self.depth);
    }
}
