//! What is remembered of the last message, so that the next one like it costs less.

use lakebed_protocol::SchemaVersion;
use lakebed_protocol::batch::Slot;
use lakebed_protocol::wire::{Field, Fields};

use super::parsed::Parsed;
use crate::envelope::message::{self, Message};
use crate::envelope::pattern::Pattern;
use crate::envelope::template;

/// The last entry that was one uncompressed message.
#[derive(Debug, Default)]
pub(super) struct LastEntry {
    pub(super) pattern: Pattern,
    pub(super) template: Vec<u8>,
    pub(super) producer_name: String,
    pub(super) schema_version: Option<SchemaVersion>,
}

impl LastEntry {
    pub(super) fn remember(&mut self, parsed: &Parsed, message: &Message, template: Vec<u8>) {
        // A template has the highest sequence id as its distance from the message's own.
        if parsed.metadata.compression() != Ok(None)
            || parsed.metadata.highest_sequence_id.is_some()
        {
            return;
        }
        let Parsed { entry, fields, producer_name, .. } = parsed;
        self.pattern.learn(entry.metadata, fields, message::OF_ENTRY, message, entry.payload.len());
        self.template = template;
        (**producer_name).clone_into(&mut self.producer_name);
        self.schema_version = parsed.schema_version();
    }
}

/// The last message of a batch.
#[derive(Debug, Default)]
pub(super) struct LastSlot<'a> {
    pattern: Pattern,
    /// The vector is used again, since every message with properties is read field by field.
    fields: Vec<Field<'a>>,
    pub(super) template: Vec<u8>,
}

impl<'a> LastSlot<'a> {
    /// Reads a slot's metadata, and makes it the last.
    #[inline(always)]
    pub(super) fn read(&mut self, slot: &Slot<'a>) -> Message<'a> {
        match self.pattern.fit(slot.metadata, slot.payload.len()) {
            Some(fitted) => fitted.message,
            None => self.read_unlike(slot),
        }
    }

    fn read_unlike(&mut self, slot: &Slot<'a>) -> Message<'a> {
        let Self { pattern, fields, template } = self;
        fields.clear();
        fields.extend(Fields(slot.metadata).flatten());
        let message = Message::read(fields, message::OF_SLOT);
        template.clear();
        template::of_slot(template, fields, &message, slot.payload.len());
        pattern.learn(slot.metadata, fields, message::OF_SLOT, &message, slot.payload.len());
        message
    }
}
