//! Takes a field apart into its leaves, each with Parquet's levels of repetition and definition.

use std::ops::Range;
use std::rc::Rc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field};

/// Stands for the greatest definition level, which a slot has if it holds a value. It is the same
/// at every depth, so a field without nulls shares the levels of the struct around it.
pub(super) const PRESENT: u8 = u8::MAX;

/// One leaf of a batch.
pub(super) struct LeafRows {
    pub(super) values: ArrayRef,
    pub(super) slots: Rc<Slots>,
}

/// A leaf has a slot for each value, each null and each empty list on the way to it.
pub(super) struct Slots {
    /// This is empty outside lists and maps.
    pub(super) repetitions: Rc<Vec<u8>>,
    pub(super) definitions: Vec<u8>,
    /// Where in the array the values of the slots that are [`PRESENT`] lie, in order.
    pub(super) present: Vec<Range<usize>>,
}

/// How many optional or repeated fields lie above an array, and how many of them are repeated.
#[derive(Clone, Copy, Default)]
struct Depth {
    definition: u8,
    repetition: u8,
}

/// The levels are right for each leaf whose greatest definition level is below [`PRESENT`].
pub(super) fn leaves_of(field: &Field, array: &ArrayRef) -> Vec<LeafRows> {
    let all = 0..array.len();
    let slots = Slots {
        repetitions: Rc::default(),
        definitions: vec![PRESENT; array.len()],
        present: vec![all],
    };
    let mut leaves = Vec::new();
    descend(field, array, slots.into(), Depth::default(), &mut leaves);
    leaves
}

fn descend(
    field: &Field,
    array: &ArrayRef,
    mut slots: Rc<Slots>,
    mut depth: Depth,
    leaves: &mut Vec<LeafRows>,
) {
    if field.is_nullable() {
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            slots = slots.without(nulls, depth.definition).into();
        }
        depth.definition = depth.definition.saturating_add(1);
    }
    let (item, items, offsets): (_, ArrayRef, _) = match array.data_type() {
        DataType::Struct(members) => {
            for (member, values) in members.iter().zip(array.as_struct().columns()) {
                descend(member, values, slots.clone(), depth, leaves);
            }
            return;
        }
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            (item, list.values().clone(), list.value_offsets())
        }
        DataType::Map(entry, _) => {
            let map = array.as_map();
            (entry, std::sync::Arc::new(map.entries().clone()), map.value_offsets())
        }
        _ => return leaves.push(LeafRows { values: array.clone(), slots }),
    };
    let inside = Depth {
        definition: depth.definition.saturating_add(1),
        repetition: depth.repetition.saturating_add(1),
    };
    let slots = slots.of_items(offsets, depth.definition, inside.repetition);
    descend(item, &items, slots.into(), inside, leaves);
}

impl Slots {
    /// Gives the definition level `level` to each slot whose value is null.
    fn without(&self, nulls: &NullBuffer, level: u8) -> Self {
        let mut definitions = self.definitions.clone();
        let mut present = Vec::new();
        match &self.present[..] {
            [only] if only.len() == definitions.len() => {
                definitions.fill(level);
                for (start, end) in nulls.inner().slice(only.start, only.len()).set_slices() {
                    definitions[start..end].fill(PRESENT);
                    present.push(only.start + start..only.start + end);
                }
            }
            several => {
                let slots = definitions.iter_mut().filter(|slot| **slot == PRESENT);
                for (slot, index) in slots.zip(several.iter().cloned().flatten()) {
                    match nulls.is_valid(index) {
                        true => append(&mut present, index..index + 1),
                        false => *slot = level,
                    }
                }
            }
        }
        Self { repetitions: self.repetitions.clone(), definitions, present }
    }

    /// Replaces each list's slot with a slot for each of its items. An empty list keeps its slot,
    /// with the definition level `empty`.
    fn of_items(&self, offsets: &[i32], empty: u8, repetition: u8) -> Self {
        let items_of =
            |lists: &Range<usize>| offsets[lists.start] as usize..offsets[lists.end] as usize;
        let mut present = Vec::new();
        self.present.iter().for_each(|lists| append(&mut present, items_of(lists)));
        let outer = |slot: usize| self.repetitions.get(slot).copied().unwrap_or(0);
        if present.is_empty() {
            let mut repetitions = self.repetitions.to_vec();
            repetitions.resize(self.definitions.len(), 0);
            let definitions = self.definitions.iter().map(|level| empty.min(*level)).collect();
            return Self { repetitions: repetitions.into(), definitions, present };
        }

        let most = self.definitions.len() + present.iter().map(Range::len).sum::<usize>();
        let mut repetitions = vec![repetition; most];
        let mut definitions = vec![PRESENT; most];
        let mut lists = self.present.iter().cloned().flatten();
        let mut next = 0;
        for (slot, &level) in self.definitions.iter().enumerate() {
            let list = if level == PRESENT { lists.next() } else { None };
            let items = list.map_or(0, |list| items_of(&(list..list + 1)).len());
            repetitions[next] = outer(slot);
            if items == 0 {
                definitions[next] = level.min(empty);
            }
            next += items.max(1);
        }
        repetitions.truncate(next);
        definitions.truncate(next);
        Self { repetitions: repetitions.into(), definitions, present }
    }
}

fn append(ranges: &mut Vec<Range<usize>>, next: Range<usize>) {
    match ranges.last_mut() {
        Some(last) if last.end == next.start => last.end = next.end,
        _ if next.is_empty() => {}
        _ => ranges.push(next),
    }
}
