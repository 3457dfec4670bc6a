use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::EnabledStatistics;
use parquet::file::statistics::Statistics;

use super::*;

/// Runs and mixed stretches of one of several ranges, with some share of nulls.
fn numbers(random: &mut Rng, rows: usize) -> Vec<Option<i64>> {
    let bits = random.choice([0, 1, 3, 9, 17, 63]).unwrap();
    let null_share = random.choice([0, 0, 1, 5, 10]).unwrap();
    let change_share = random.u8(1..=10);
    let step = random.choice([0, 0, 1, 1000]).unwrap();
    // An encoding that has been chosen for the first rows must also do for very different ones.
    let turn = random.choice([usize::MAX, usize::MAX, rows / 2]).unwrap();
    let begins_with_nulls = random.u8(..4) == 0;
    let mut last = None;
    let mut next = |row: usize| {
        if row == 0 || random.u8(..10) < change_share {
            let noise = random.i64(..) >> if row < turn { 63 - bits } else { 0 };
            last = (random.u8(..10) >= null_share).then(|| noise.wrapping_add(step * row as i64));
        }
        last.filter(|_| !(begins_with_nulls && turn < rows && row < turn))
    };
    (0..rows).map(&mut next).collect()
}

fn array(random: &mut Rng, kind: usize, rows: usize) -> ArrayRef {
    let values = numbers(random, rows).into_iter();
    let text = |number: i64| format!("{}{number:x}", "\0".repeat(number as usize % 3));
    match kind {
        0 => Arc::new(values.map(|value| Some(value? as i32)).collect::<Int32Array>()),
        1 => Arc::new(values.collect::<Int64Array>()),
        2 => Arc::new(
            values.map(|value| Some(f64::from_bits(value? as u64))).collect::<Float64Array>(),
        ),
        3 => Arc::new(values.map(|value| Some(value? as i32)).collect::<Date32Array>()),
        4 => Arc::new(values.collect::<TimestampMicrosecondArray>().with_timezone("UTC")),
        5 => Arc::new(values.map(|value| value.map(text)).collect::<StringArray>()),
        6 => Arc::new(
            values
                .map(|value| Some(vec![value? as u8; value? as usize % 70]))
                .collect::<BinaryArray>(),
        ),
        7 => {
            let (precision, most) =
                random.choice([(9, 1_000_000_000), (18, 10_i64.pow(18))]).unwrap();
            let unscaled = values.map(|value| Some(i128::from(value? % most)));
            let decimals = unscaled.collect::<Decimal128Array>();
            Arc::new(decimals.with_precision_and_scale(precision, 2).unwrap())
        }
        8 => Arc::new(values.map(|value| Some(value? % 2 == 0)).collect::<BooleanArray>()),
        _ => nested(random, kind, values.map(|value| value.is_some()).collect()),
    }
}

/// A struct, a list or a map, with values under its nulls too. A greater `kind` nests deeper.
fn nested(random: &mut Rng, kind: usize, nulls: NullBuffer) -> ArrayRef {
    let field =
        |name, array: &ArrayRef| Arc::new(Field::new(name, array.data_type().clone(), true));
    let inner_kind = if kind < 14 { random.usize(..9) } else { kind - 4 };
    if kind.is_multiple_of(3) {
        let members = [kind % 9, inner_kind].map(|kind| array(random, kind, nulls.len()));
        let fields = vec![field("a", &members[0]), field("b", &members[1])];
        return Arc::new(StructArray::new(fields.into(), members.into(), Some(nulls)));
    }
    let longest = random.choice([0, 1, 3]).unwrap();
    let offsets = OffsetBuffer::from_lengths((0..nulls.len()).map(|_| random.usize(..=longest)));
    let count = offsets[nulls.len()] as usize;
    let items = array(random, inner_kind, count);
    if kind % 3 == 1 {
        return Arc::new(ListArray::new(field("element", &items), offsets, items, Some(nulls)));
    }
    let keys = StringArray::from_iter_values((0..count).map(|key| (key % 50).to_string()));
    let fields = vec![Field::new("key", DataType::Utf8, false).into(), field("value", &items)];
    let entries = StructArray::new(fields.into(), vec![Arc::new(keys), items], None);
    let entry = Field::new("key_value", entries.data_type().clone(), false);
    Arc::new(MapArray::new(entry.into(), offsets, entries, Some(nulls), false))
}

fn batch_of(arrays: impl Iterator<Item = ArrayRef>) -> RecordBatch {
    let columns = arrays.enumerate().map(|(index, array)| (format!("c{index}"), array, true));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn written(rows: &RecordBatch, batch_rows: usize, properties: WriterProperties) -> Bytes {
    let mut file = ParquetFile::new(rows.schema(), properties).unwrap();
    for start in (0..rows.num_rows()).step_by(batch_rows) {
        file.write(&rows.slice(start, batch_rows.min(rows.num_rows() - start))).unwrap();
    }
    file.finish().unwrap().into()
}

struct ReadBack {
    found: RecordBatch,
    metadata: Arc<ParquetMetaData>,
}

/// Reads the rows from `first` on, which the reader finds by way of the offset index.
fn read(file: Bytes, like: &RecordBatch, first: usize) -> ReadBack {
    let options = ArrowReaderOptions::new()
        .with_offset_index_policy(PageIndexPolicy::Required)
        .with_schema(like.schema());
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
    let metadata = builder.metadata().clone();
    let total = like.num_rows();
    let rows = RowSelection::from_consecutive_ranges(std::iter::once(first..total), total);
    let batches: Vec<_> = builder.with_row_selection(rows).build().unwrap().flatten().collect();
    ReadBack { found: concat_batches(&like.schema(), &batches).unwrap(), metadata }
}

fn check_statistics(own: &Statistics, exact: &Statistics, seed: u64) {
    assert_eq!(own.null_count_opt(), exact.null_count_opt(), "seed {seed}");
    let own = own.min_bytes_opt().zip(own.max_bytes_opt());
    let exact = exact.min_bytes_opt().zip(exact.max_bytes_opt());
    match exact.filter(|(low, high)| low.len().max(high.len()) > 64) {
        None => assert_eq!(own, exact, "seed {seed}"),
        Some((low, high)) => match own {
            Some((below, above)) => assert!(below <= low && high <= above && above.len() <= 64),
            None => assert!(high.iter().all(|byte| *byte >= 0x7f), "seed {seed}"),
        },
    }
}

#[test]
fn rows_and_statistics_are_those_that_the_parquet_crate_would_write() {
    let codecs = [
        Compression::ZSTD(Default::default()),
        Compression::SNAPPY,
        Compression::LZ4_RAW,
        Compression::GZIP(Default::default()),
        Compression::UNCOMPRESSED,
    ];
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let count = if seed % 4 == 0 { 40_000 } else { random.usize(1..200) };
        let kinds = if count < 200 { Vec::from_iter(0..22) } else { vec![seed as usize / 4 % 19] };
        let rows = batch_of(kinds.into_iter().map(|kind| array(random, kind, count)));
        let properties = WriterProperties::builder()
            .set_compression(codecs[seed as usize % codecs.len()])
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_statistics_truncate_length(None)
            .build();
        let file = written(&rows, random.usize(count.div_ceil(9)..=count), properties.clone());
        let first = random.usize(..count);
        let ReadBack { found, metadata: own } = read(file, &rows, first);
        assert_eq!(found, rows.slice(first, count - first), "seed {seed}");

        let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties)).unwrap();
        writer.write(&rows.slice(0, own.row_group(0).num_rows() as usize)).unwrap();
        let theirs = writer.close().unwrap();
        for (own, theirs) in own.row_group(0).columns().iter().zip(theirs.row_group(0).columns()) {
            assert_eq!(own.num_values(), theirs.num_values(), "seed {seed}");
            if own.column_type() != parquet::basic::Type::DOUBLE {
                check_statistics(own.statistics().unwrap(), theirs.statistics().unwrap(), seed);
            }
            assert_eq!(
                own.unencoded_byte_array_data_bytes(),
                theirs.unencoded_byte_array_data_bytes()
            );
        }
    }
}

#[test]
fn a_dictionary_that_overflows_gives_way_to_plain_pages() {
    let repeats_at_first = |row: i64| if row < 20_000 { row % 9 * 1_000_003 } else { row * row };
    let texts = (0..200_000).map(|row| format!("{:20}", repeats_at_first(row)));
    let numbers = (0..200_000).map(repeats_at_first);
    let arrays: [ArrayRef; 2] = [
        Arc::new(StringArray::from_iter_values(texts)),
        Arc::new(Int64Array::from_iter_values(numbers)),
    ];
    let rows = batch_of(arrays.into_iter());
    let properties = WriterProperties::builder().set_statistics_enabled(EnabledStatistics::Chunk);
    let file = written(&rows, rows.num_rows(), properties.build());
    let ReadBack { found, metadata } = read(file, &rows, 0);
    assert_eq!(found, rows);
    for chunk in metadata.row_group(0).columns() {
        let of_data_pages = chunk.page_encoding_stats_mask().unwrap().encodings();
        assert_eq!(Vec::from_iter(of_data_pages), [Encoding::PLAIN, Encoding::RLE_DICTIONARY]);
        let dictionary_bytes = chunk.data_page_offset() - chunk.dictionary_page_offset().unwrap();
        assert!(dictionary_bytes < 3 << 19, "{dictionary_bytes}");
    }
}

#[test]
fn each_page_of_a_column_that_asks_for_it_has_its_bounds() {
    let value = |row: i32| (!(20_000..40_000).contains(&row) && row % 5 != 0).then_some(9 - row);
    let rows = batch_of([Arc::new(Int32Array::from_iter((0..60_000).map(value))) as _].into_iter());
    let file = written(&rows, 20_000, WriterProperties::new());
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
    let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
    let ColumnIndexMetaData::INT32(index) = &reader.metadata().column_index().unwrap()[0][0] else {
        panic!("the column has no index");
    };
    let of_page = |page| {
        (index.min_value(page).copied(), index.max_value(page).copied(), index.null_count(page))
    };
    let expected = [
        (Some(9 - 19_999), Some(8), Some(4000)),
        (None, None, Some(20_000)),
        (Some(9 - 59_999), Some(9 - 40_001), Some(4000)),
    ];
    assert_eq!([0, 1, 2].map(of_page), expected);
}

#[test]
fn a_bloom_filter_has_every_text_of_its_row_group_and_few_others() {
    // The first keys keep their dictionary, the next never have one, and the last outgrow theirs.
    for (repeats, count) in [(0, 5000), (0, 20_000), (1500, 100_000)] {
        check_bloom_filter(repeats, count);
    }
}

fn check_bloom_filter(repeats: usize, count: u32) {
    let texts = |numbers: std::ops::Range<u32>| numbers.map(|number| format!("key {number}"));
    let keys = std::iter::repeat_n("key 0".to_owned(), 20 * repeats).chain(texts(0..count));
    let keys: ArrayRef = Arc::new(StringArray::from_iter_values(keys.collect::<Vec<_>>()));
    let properties = WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_column_bloom_filter_fpp("c0".into(), 0.01);
    let rows = batch_of([keys].into_iter());
    let file = written(&rows, rows.num_rows(), properties.build());
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    assert_eq!(reader.metadata().num_row_groups(), 1);
    let filter = reader.get_row_group_column_bloom_filter(0, 0).unwrap().unwrap();
    assert!(texts(0..count).all(|key| filter.check(key.as_str())));
    assert!(texts(count..count + 5000).filter(|key| filter.check(key.as_str())).count() < 100);
    assert!(filter.num_blocks() * 32 < 3 * count as usize, "{count} keys");
}
