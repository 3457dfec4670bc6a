//! Fills the columns of an inferred schema. Unlike a registered one, it converts nothing: the
//! string `"12"` is no long.

use super::plan::{Choice, MemberPlan, ObjectPlan, Plan, TEXT};
use super::tokens::{self, Kind, Moment, TIMESTAMP};
use super::types::Simple;
use super::{END_OF_LIST, NULL_ITEM, OTHER_ITEM};
use crate::codec::avro::plan::Node;
use crate::codec::json::decode::Decoder;
use crate::codec::json::misfit;
use crate::codec::json::scalar::Scalar;
use crate::codec::json_syntax::{JsonReader, Name, Token};
use crate::codec::{Result, Style, scalars};
use crate::columns::builder::Sink;

const NO_COLUMN: &str = "the table has no column for this value, and can infer no more";

impl Decoder<'_> {
    /// `sink` is `None` for an object that has no column.
    pub(super) fn object(
        &mut self,
        object: &ObjectPlan,
        json: &mut JsonReader,
        mut sink: Option<Sink>,
    ) -> Result<()> {
        let mut predecessor = object.start();
        let mut members = 0;
        let mut others = None;
        self.reencoded.open(b'{');
        json.object(|json, name| {
            let earlier = self.decoding.misfit_count();
            match object.index_of(&name.text, self.order.expected(predecessor)) {
                None => self.unforeseen(json)?,
                Some(index) => {
                    self.note_next(predecessor, index);
                    predecessor = object.after(index);
                    self.name(name);
                    if let Some(member) = object.members.get(index) {
                        members += 1;
                        self.named(member, json, &mut sink)?;
                    } else if let (Some((_, column)), Some(sink)) = (object.others, &mut sink) {
                        others = Some(column);
                        self.other(name, json, sink.member(column))?;
                    }
                }
            }
            self.decoding.place_misfits(earlier, &name.text);
            Ok(())
        })?;
        // The encoder writes no more members than the object has, even of those without a column.
        self.decoding.exact_if(members <= object.members.len());
        self.note_next(predecessor, object.end());
        self.reencoded.close(b'}');
        if let Some(mut sink) = sink {
            if let Some(column) = others {
                scalars::end_map(sink.member(column), self.decoding);
            }
            sink.end_struct();
        }
        Ok(())
    }

    #[inline(always)]
    fn named(
        &mut self,
        member: &MemberPlan,
        json: &mut JsonReader,
        sink: &mut Option<Sink>,
    ) -> Result<()> {
        match (member.sole_column(), sink) {
            (Some((plan, column)), Some(sink)) => {
                if sink.has_member(column) {
                    self.decoding.misfit(misfit::REPEATED);
                }
                self.filled(plan, json, sink.member(column))
            }
            (_, sink) => self.chosen(member, json, sink),
        }
    }

    fn other(&mut self, name: &Name, json: &mut JsonReader, mut map: Sink) -> Result<()> {
        self.decoding.spend(map.item_width())?;
        self.value(&TEXT, json, map.entry(&name.text))
    }

    /// Decodes a member that has several types, or no column. It replays from the first type that
    /// it fits, which is noted, and fills the columns of the others too.
    fn chosen(
        &mut self,
        member: &MemberPlan,
        json: &mut JsonReader,
        sink: &mut Option<Sink>,
    ) -> Result<()> {
        if let Some(sink) = sink {
            if member.columns().any(|column| sink.has_member(column)) {
                self.decoding.misfit(misfit::REPEATED);
            }
            member.columns().for_each(|column| sink.member(column).null());
        }
        if self.null(json) {
            self.decoding.note(0);
            return Ok(());
        }
        let start = json.clone();
        let mut is_held = false;
        for (index, Choice { plan, column }) in member.choices.iter().enumerate() {
            let fits = plan.fits(&mut start.clone())?;
            let sink = sink.as_mut().zip(*column).map(|(sink, column)| sink.member(column));
            if fits && !std::mem::replace(&mut is_held, true) {
                self.decoding.note(index as u64 + 1);
                match sink {
                    Some(sink) => self.filled(plan, json, sink)?,
                    None => self.hollow(plan, json)?,
                }
            } else if let Some(sink) = sink {
                match fits {
                    true => self.aside(|aside| aside.filled(plan, &mut start.clone(), sink))?,
                    false => convert_number(plan, start.clone().raw_value()?, sink),
                }
            }
        }
        if is_held { Ok(()) } else { self.unforeseen(json) }
    }

    #[inline(always)]
    fn filled(&mut self, plan: &Plan, json: &mut JsonReader, sink: Sink) -> Result<()> {
        match plan {
            Plan::Simple(simple, node) => match self.plain(node, json, sink) {
                Some(sink) => self.simple(*simple, node, json, sink),
                None => Ok(()),
            },
            _ => self.nested(plan, json, sink),
        }
    }

    fn simple(
        &mut self,
        simple: Simple,
        node: &Node,
        json: &mut JsonReader,
        sink: Sink,
    ) -> Result<()> {
        if simple == Simple::Json || (simple == Simple::String && json.peek() == Token::String) {
            return self.value(node, json, sink);
        }
        if self.null(json) {
            sink.null();
            return Ok(());
        }
        let mut after = json.clone();
        let token = after.raw_value()?;
        if simple == Simple::Timestamp
            && let Some(Moment { nanos, spelling }) = Moment::read(token)
        {
            Scalar::Time(TIMESTAMP, nanos).store(sink, self.decoding);
            self.decoding.note_style(Style::JsonTime, spelling);
            self.reencoded.out.write(token);
            *json = after;
            Ok(())
        } else if simple.holds(token) {
            self.value(node, json, sink)
        } else {
            sink.null();
            self.unforeseen(json)
        }
    }

    fn nested(&mut self, plan: &Plan, json: &mut JsonReader, mut sink: Sink) -> Result<()> {
        if self.null(json) {
            sink.null();
            return Ok(());
        }
        match (plan, json.peek()) {
            (Plan::Object(object), Token::Object) => self.object(object, json, Some(sink))?,
            (Plan::List(item), Token::Array) => {
                self.reencoded.open(b'[');
                json.array(|json| {
                    self.decoding.spend(sink.item_width())?;
                    self.reencoded.before_item();
                    self.filled(item, json, sink.item())
                })?;
                self.reencoded.close(b']');
                sink.end_list();
            }
            (Plan::Map(value), Token::Object) => {
                self.reencoded.open(b'{');
                json.object(|json, key| {
                    self.decoding.spend(sink.item_width())?;
                    self.name(key);
                    self.filled(value, json, sink.entry(&key.text))
                })?;
                self.reencoded.close(b'}');
                scalars::end_map(sink, self.decoding);
            }
            _ => {
                sink.null();
                self.unforeseen(json)?;
            }
        }
        Ok(())
    }

    /// Notes all of a value that is not null, has no column, and fits `plan`.
    fn hollow(&mut self, plan: &Plan, json: &mut JsonReader) -> Result<()> {
        match plan {
            Plan::Object(object) => self.object(object, json, None),
            Plan::List(item) => {
                self.reencoded.open(b'[');
                json.array(|json| {
                    self.reencoded.before_item();
                    let is_null = self.null(json);
                    self.decoding.note(if is_null { NULL_ITEM } else { OTHER_ITEM });
                    if is_null { Ok(()) } else { self.hollow(item, json) }
                })?;
                self.decoding.note(END_OF_LIST);
                self.reencoded.close(b']');
                Ok(())
            }
            _ => self.unforeseen(json),
        }
    }

    /// Passes over a value that the schema would have to grow for.
    #[cold]
    fn unforeseen(&mut self, json: &mut JsonReader) -> Result<()> {
        self.decoding.is_unforeseen = true;
        match json.raw_value()? {
            token if token == "null" || misfit::is_empty(token) => self.decoding.exact_if(false),
            _ => self.decoding.misfit(NO_COLUMN),
        }
        Ok(())
    }
}

/// Gives a number to a sibling that could not spell it back: `5.0` to a long, and any long to a
/// double, which then has every number of its member.
fn convert_number(plan: &Plan, token: &str, sink: Sink) {
    let Ok(double) = token.parse::<f64>() else { return };
    match (plan, Kind::of_word(token), tokens::whole_value(double)) {
        (Plan::Simple(Simple::Double, _), Kind::WideWhole, _) => sink.double(double),
        (Plan::Simple(Simple::Long, _), Kind::Fraction, Some(long)) => sink.long(long),
        _ => {}
    }
}
