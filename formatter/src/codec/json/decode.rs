use super::layout::{Comparison, Layout, Punctuation};
use super::order::{Order, Predecessor};
use super::scalar::{Candidates, DIGITS, Scalar, UNQUOTED};
use super::{misfit, number, string, time};
use crate::codec::avro::plan::{Field, Node, Record};
use crate::codec::json_syntax::{JsonReader, Name, Token};
use crate::codec::{Decoding, Reading, Result, Style, scalars};
use crate::columns::builder::Sink;

pub(super) fn document(
    root: &Node,
    reading: Reading,
    text: &str,
    sink: Sink,
    decoding: &mut Decoding,
) -> Result<()> {
    with_decoder(reading, text, decoding, |decoder, json| {
        if matches!(root, Node::Record(_)) && json.peek() != Token::Object {
            return Err(json.expected("an object"));
        }
        decoder.value(root, json, sink)
    })
}

/// Has `decode` take the one value of a document.
#[inline]
pub(super) fn with_decoder(
    reading: Reading,
    text: &str,
    decoding: &mut Decoding,
    decode: impl FnOnce(&mut Decoder, &mut JsonReader) -> Result<()>,
) -> Result<()> {
    let mut json = JsonReader::new(text);
    let layout = Layout::of(text);
    decoding.note(layout.0);
    let mut decoder = Decoder::new(text, layout, reading, decoding);
    decode(&mut decoder, &mut json)?;
    decoder.reencoded.finish();
    let is_exact = decoder.reencoded.out.is_equal();
    decoding.exact_if(is_exact);
    json.end()
}

pub(super) struct Decoder<'a> {
    /// What the encoder will write.
    pub(super) reencoded: Punctuation<Comparison<'a>>,
    pub(super) order: Order,
    pub(super) decoding: &'a mut Decoding,
    reading: Reading,
    /// Where a value is spelt, to be compared with its token.
    spelt: Vec<u8>,
}

impl<'a> Decoder<'a> {
    fn new(payload: &'a str, layout: Layout, reading: Reading, decoding: &'a mut Decoding) -> Self {
        let reencoded = Punctuation::new(Comparison::with(payload), layout);
        Self { reencoded, order: Order::default(), decoding, reading, spelt: Vec::new() }
    }

    #[inline(always)]
    fn member(&mut self, mut node: &Node, json: &mut JsonReader, sink: Sink) -> Result<()> {
        if let Node::Optional { value, .. } = node {
            node = value;
        }
        self.plain(node, json, sink).map_or(Ok(()), |sink| self.value(node, json, sink))
    }

    /// The fast path for the commonest value: a plain token in the style of the last of its kind,
    /// which is known to be exact without being encoded again. Gives `sink` back for any other.
    #[inline(always)]
    pub(super) fn plain<'s>(
        &mut self,
        node: &Node,
        json: &mut JsonReader,
        sink: Sink<'s>,
    ) -> Option<Sink<'s>> {
        json.peek();
        let token = match node {
            Node::Int | Node::Long
                if self.decoding.last_style(Style::JsonInteger) == DIGITS
                    && let Some((value, token)) = json.plain_integer() =>
            {
                sink.long(value);
                token
            }
            Node::Double
                if number::is_shortest_double(self.decoding.last_style(Style::JsonNumber))
                    && let Some((value, token)) = json.plain_fraction() =>
            {
                sink.double(value);
                token
            }
            Node::String
                if self.quotes_text()
                    && let Some(token) = json.plain_string() =>
            {
                sink.string(&token[1..token.len() - 1]);
                token
            }
            _ => return Some(sink),
        };
        self.keep(token);
        None
    }

    /// Takes the next value if it is null.
    #[inline]
    pub(super) fn null(&mut self, json: &mut JsonReader) -> bool {
        let is_null = json.take_null();
        if is_null {
            self.reencoded.out.write("null");
        }
        is_null
    }

    /// Has `decode` fill a column that replay does not read.
    pub(super) fn aside(&mut self, decode: impl FnOnce(&mut Decoder) -> Result<()>) -> Result<()> {
        let (layout, reading) = (self.reencoded.layout, self.reading);
        self.decoding.isolated(|decoding| decode(&mut Decoder::new("", layout, reading, decoding)))
    }

    #[inline]
    fn quotes_text(&self) -> bool {
        self.decoding.last_style(Style::JsonText) != UNQUOTED
    }

    /// Takes a token that the last style of its kind would give.
    #[inline(always)]
    fn keep(&mut self, token: &str) {
        self.decoding.note(0);
        self.reencoded.out.write(token);
    }

    pub(super) fn value(
        &mut self,
        node: &Node,
        json: &mut JsonReader,
        mut sink: Sink,
    ) -> Result<()> {
        if self.null(json) {
            sink.null();
            return Ok(());
        }
        match (node, json.peek()) {
            (Node::Optional { value, .. }, _) => self.value(value, json, sink)?,
            (Node::Record(record), Token::Object) => self.record(record, json, sink)?,
            (Node::Array(item), Token::Array) => {
                self.reencoded.open(b'[');
                json.array(|json| {
                    self.decoding.spend(sink.item_width())?;
                    self.reencoded.before_item();
                    self.member(item, json, sink.item())
                })?;
                self.reencoded.close(b']');
                sink.end_list();
            }
            (Node::Map(value), Token::Object) => {
                self.reencoded.open(b'{');
                json.object(|json, key| {
                    self.decoding.spend(sink.item_width())?;
                    self.name(key);
                    self.member(value, json, sink.entry(&key.text))
                })?;
                self.reencoded.close(b'}');
                scalars::end_map(sink, self.decoding);
            }
            (Node::Union { branches, .. }, _) => match self.branch_for(branches, json)? {
                Some(index) => {
                    self.value(&branches[index].node, json, sink.member(index))?;
                    sink.end_struct();
                }
                None => misfit::put(node, json.raw_value()?, sink, self.decoding),
            },
            (Node::Text(_), _) => {
                let text = json.raw_value()?;
                self.reencoded.out.write(text);
                sink.string(text);
            }
            _ => {
                let token = json.raw_value()?;
                match Scalar::read(node, token, self.reencoded.layout) {
                    Some((scalar, spellings)) => {
                        scalar.store(sink, self.decoding);
                        self.spell(&scalar, token, spellings);
                    }
                    None => misfit::put(node, token, sink, self.decoding),
                }
            }
        }
        Ok(())
    }

    fn record(&mut self, record: &Record, json: &mut JsonReader, mut sink: Sink) -> Result<()> {
        let mut predecessor = Predecessor::start(record);
        self.reencoded.open(b'{');
        json.object(|json, name| {
            let expected = self.order.expected(predecessor);
            let is_expected =
                record.fields.get(expected).is_some_and(|field| field.name == name.text);
            let Some(index) = is_expected
                .then_some(expected)
                .or_else(|| record.indexes.get(&*name.text).copied())
            else {
                return self.stray_member(record, name, json, &mut sink);
            };
            if sink.has_member(index) {
                self.decoding.in_member(&name.text, |decoding| decoding.misfit(misfit::REPEATED));
            }
            self.note_next(predecessor, index);
            predecessor = Predecessor::after(record, index);
            self.name(name);
            self.field(record, index, json, &mut sink)
        })?;
        self.note_next(predecessor, record.fields.len());
        self.reencoded.close(b'}');
        sink.end_struct();
        Ok(())
    }

    #[inline(always)]
    fn field(
        &mut self,
        record: &Record,
        index: usize,
        json: &mut JsonReader,
        sink: &mut Sink,
    ) -> Result<()> {
        let Field { name, node, .. } = &record.fields[index];
        if let Some(sibling) = sink.json_sibling(index) {
            self.as_text(node, &mut json.clone(), sibling)?;
        }
        let earlier = self.decoding.misfit_count();
        self.member(node, json, sink.member(index))?;
        self.decoding.place_misfits(earlier, name);
        Ok(())
    }

    /// Decodes a member whose name is not the schema's. One that holds nothing loses nothing.
    #[cold]
    fn stray_member(
        &mut self,
        record: &Record,
        name: &Name,
        json: &mut JsonReader,
        sink: &mut Sink,
    ) -> Result<()> {
        self.decoding.exact_if(false);
        if json.take_null() {
            return Ok(());
        }
        let similar = record.similar_names.field_for(&name.text);
        if let Some(index) = similar.filter(|index| !sink.has_member(*index)) {
            return self.field(record, index, json, sink);
        }
        if !misfit::is_empty(json.raw_value()?) {
            self.decoding.in_member(&name.text, |decoding| decoding.misfit(misfit::UNKNOWN));
        }
        Ok(())
    }

    /// Fills a column of JSON text that has the lists and maps of `node` around it.
    #[cold]
    fn as_text(&mut self, node: &Node, json: &mut JsonReader, mut sink: Sink) -> Result<()> {
        if json.take_null() {
            sink.null();
            return Ok(());
        }
        match (node, json.peek()) {
            (Node::Optional { value, .. }, _) => self.as_text(value, json, sink)?,
            (Node::Array(item), Token::Array) => {
                json.array(|json| {
                    self.decoding.spend(sink.item_width())?;
                    self.as_text(item, json, sink.item())
                })?;
                sink.end_list();
            }
            (Node::Map(value), Token::Object) => {
                json.object(|json, key| {
                    self.decoding.spend(sink.item_width())?;
                    self.as_text(value, json, sink.entry(&key.text))
                })?;
                self.decoding.exact_if(sink.end_map());
            }
            (Node::Array(_) | Node::Map(_), _) => json.raw_value().map(|_| sink.null())?,
            _ => sink.string(json.raw_value()?),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn note_next(&mut self, predecessor: Predecessor, next: usize) {
        self.decoding.note_choice(next as u64, self.order.expected(predecessor) as u64);
        self.order.learn(predecessor, next);
    }

    #[inline(always)]
    pub(super) fn name(&mut self, name: &Name) {
        self.reencoded.before_item();
        if name.is_plain && self.quotes_text() {
            self.keep(name.token);
        } else {
            self.spell_name(name);
        }
        self.reencoded.after_name();
    }

    #[cold]
    fn spell_name(&mut self, name: &Name) {
        let spellings = super::scalar::candidates(string::DIALECTS);
        self.spell(&Scalar::Text(name.text.as_ref().into()), name.token, spellings);
    }

    /// Notes the first spelling of a value that gives `token`, trying the last one used first.
    #[inline]
    fn spell(&mut self, scalar: &Scalar, token: &str, spellings: Candidates) {
        let mut gives_token = |spelling| {
            self.spelt.clear();
            scalar.write(&mut self.spelt, spelling);
            self.spelt == token.as_bytes()
        };
        self.reencoded.out.write(token);
        let Some(style) = scalar.style() else { return self.decoding.exact_if(gives_token(0)) };
        for spelling in [self.decoding.last_style(style)].into_iter().chain(spellings) {
            if matches!(style, Style::JsonTime)
                && !self.reading.follows_writers
                && time::is_later_spelling(spelling)
            {
                continue;
            }
            if gives_token(spelling) {
                return self.decoding.note_style(style, spelling);
            }
        }
        self.decoding.exact_if(false);
    }

    /// JSON does not name a union's branch. The first that a value naturally belongs to is taken,
    /// or else the first that it fits at all.
    fn branch_for(&mut self, branches: &[Field], json: &JsonReader) -> Result<Option<usize>> {
        self.decoding.spend(branches.len())?;
        let mut ahead = json.clone();
        let kind = ahead.peek();
        let token = ahead.raw_value()?;
        let mut names = Vec::new();
        if kind == Token::Object {
            JsonReader::new(token)
                .object(|json, name| json.raw_value().map(|_| names.push(name.text.to_string())))?;
        }
        self.decoding.spend(branches.len() * (names.len() + token.len() / 64))?;
        let rank = |node: &Node| match (node, kind) {
            (Node::Record(record), Token::Object) => {
                let strays = || names.iter().filter(|name| !record.indexes.contains_key(*name));
                let are_similar =
                    strays().all(|name| record.similar_names.field_for(name).is_some());
                Some(match strays().next() {
                    None => 0,
                    Some(_) if are_similar => 2,
                    Some(_) => 3,
                })
            }
            (Node::Map(_), Token::Object) | (Node::Array(_), Token::Array) => Some(1),
            (Node::Text(_), _) => Some(if kind == Token::Object { 1 } else { 3 }),
            _ => Scalar::read(node, token, self.reencoded.layout).map(|(scalar, _)| {
                match (scalar, kind) {
                    (Scalar::Text(_), Token::String) | (Scalar::Boolean(_), _) => 0,
                    (Scalar::Integer(_), Token::Word) if !token.contains(['.', 'e', 'E']) => 0,
                    (Scalar::Text(_) | Scalar::Integer(_), _)
                    | (Scalar::Float(_), Token::String) => 2,
                    _ => 1,
                }
            }),
        };
        Ok((0..branches.len())
            .filter_map(|index| Some((rank(&branches[index].node)?, index)))
            .min()
            .map(|(_, index)| index))
    }
}
