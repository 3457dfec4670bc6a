//! Entries to Parquet and back, on one core.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::Arc;

use bytes::Bytes;
use lakebed_formatter::{
    BoundSchema, Columns, CompiledSchema, Inference, RowWriter, SchemaChoice, SchemaChoices,
    rebuild_entries,
};
use lakebed_lake::FileSeries;
use lakebed_policies::{Codec, Layout};
use lakebed_protocol::entry::{Entry, StoredEntry};
use lakebed_protocol::{Compression, SchemaType, SchemaVersion};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use crate::Result;
use crate::baselines::{self, Avro};
use crate::dataset::{BATCH, Dataset};
use crate::report::{figure, heading, race};

const DATASETS: [&str; 7] = [
    "flights-avro",
    "lineitem-avro",
    "events-avro",
    "flights-json",
    "events-json",
    "flights-protobuf",
    "bytes",
];

/// One thing for each of the two forms in which a client sends messages.
struct Forms<T> {
    batched: T,
    unbatched: T,
}

impl<T> Forms<T> {
    fn map<'a, U>(&'a self, make: impl Fn(&'a T) -> U) -> Forms<U> {
        Forms { batched: make(&self.batched), unbatched: make(&self.unbatched) }
    }
}

/// What the offloader and the reader do between a container and the store.
struct Converter {
    columns: Columns,
    choices: SchemaChoices,
    schemas: HashMap<lakebed_formatter::SchemaId, Arc<BoundSchema>>,
}

impl Converter {
    fn new(dataset: &Dataset) -> Result<Self> {
        let mut columns = Columns::default();
        let mut schemas = HashMap::new();
        let mut choices = SchemaChoices::from([(None, SchemaChoice::Bytes)]);
        if let Some(schema) = dataset.schema.clone() {
            let compiled = Arc::new(CompiledSchema::new(schema)?);
            let id = compiled.ids().next().ok_or("the schema has no id")?;
            let bound = Arc::new(BoundSchema::plan(id, compiled, &columns));
            bound.extend(&mut columns)?;
            choices.insert(Some(SchemaVersion(0)), SchemaChoice::Decode(bound.clone()));
            schemas.insert(id, bound);
        }
        Ok(Self { columns, choices, schemas })
    }

    /// Makes the converter of a table whose first commit has inferred its columns from `entries`.
    fn inferring(entries: &[StoredEntry]) -> Result<Self> {
        let mut columns = Columns::default();
        let untyped = SchemaChoices::from([(None, SchemaChoice::Bytes)]);
        let mut inference = Inference::new(&columns, usize::MAX);
        entries.iter().for_each(|entry| inference.observe(&untyped, entry));
        inference.finish(&mut columns);
        let compiled = Arc::new(CompiledSchema::inferred(&columns)?.ok_or("there is no JSON")?);
        let id = compiled.ids().next().ok_or("the schema has no id")?;
        let bound = Arc::new(BoundSchema::plan(id, compiled, &columns));
        bound.extend(&mut columns)?;
        let choices = SchemaChoices::from([(None, SchemaChoice::Bytes.inferring(&bound))]);
        Ok(Self { columns, choices, schemas: HashMap::from([(id, bound)]) })
    }

    fn to_parquet(&self, entries: &[StoredEntry]) -> Result<Bytes> {
        let mut series =
            FileSeries::new(self.columns.row_schema(), Layout::Mirrored, Codec::Zstd, usize::MAX);
        let mut output = |batch| series.write(&batch).map(drop);
        let mut rows = RowWriter::new(0, &self.columns, &self.choices, &mut output);
        entries.iter().try_for_each(|entry| rows.push(entry))?;
        rows.finish()?;
        Ok(series.finish()?.ok_or("there is no file")?.content().clone())
    }

    /// Rebuilds a file's entries. It reads a multiple of an entry's rows at a time, since an entry
    /// that is cut in two cannot be rebuilt.
    fn to_entries(&self, file: Bytes, mut take: impl FnMut(Vec<StoredEntry>)) -> Result<()> {
        for batch in ParquetRecordBatchReader::try_new(file, baselines::BATCH_ROWS / BATCH * BATCH)?
        {
            match rebuild_entries(&[batch?], &self.schemas) {
                (entries, None) => take(entries),
                (_, Some(error)) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Makes sure that what is timed is exact, and has typed columns and nothing else.
    fn checked(&self, entries: &[StoredEntry]) -> Result<Bytes> {
        let file = self.to_parquet(entries)?;
        let mut rebuilt = Vec::new();
        self.to_entries(file.clone(), |more| rebuilt.extend(more))?;
        let mut batches = ParquetRecordBatchReader::try_new(file.clone(), BATCH)?.flatten();
        let has_raw = batches.any(|batch| batch["__raw"].null_count() < batch.num_rows());
        match rebuilt == entries && has_raw == self.schemas.is_empty() {
            true => Ok(file),
            false => Err("the rows do not reproduce their entries".into()),
        }
    }
}

pub(crate) fn run() -> Result<()> {
    let only = std::env::var("DATASETS").unwrap_or_default();
    for name in DATASETS.into_iter().filter(|name| name.contains(&only)) {
        let dataset = Dataset::load(name)?;
        heading(&format!(
            "Conversion of {name}: {} messages of {} bytes",
            dataset.payloads.len(),
            dataset.bytes() / dataset.payloads.len()
        ));
        compare(&dataset)?;
        if name.ends_with("json") {
            compare_inference(&dataset)?;
        }
    }
    Ok(())
}

type Job<'a> = Box<dyn Fn() -> Result<()> + 'a>;

fn job<'a, T>(work: impl Fn() -> Result<T> + 'a) -> Job<'a> {
    Box::new(move || work().map(|made| drop(black_box(made))))
}

/// Another way to do the same conversion.
struct Baseline<'a> {
    name: &'static str,
    /// Lakebed's target is to be at least this many times as fast.
    least_speedup: f64,
    job: Job<'a>,
}

fn compare(dataset: &Dataset) -> Result<()> {
    let converter = &Converter::new(dataset)?;
    let payloads = &dataset.payloads;
    let entries = Forms { batched: dataset.entries(true), unbatched: dataset.entries(false) };
    let files = Forms {
        batched: converter.checked(&entries.batched)?,
        unbatched: converter.checked(&entries.unbatched)?,
    };
    let avro = match &dataset.schema {
        Some(schema) if schema.kind == SchemaType::Avro => Some(Avro::new(&schema.data, payloads)?),
        Some(schema) if schema.kind == SchemaType::Json => Some(Avro::new(&schema.data, &[])?),
        _ => None,
    };

    let mut writers = Vec::new();
    let mut readers = Vec::new();
    if let Some(avro) = avro.as_ref().filter(|_| dataset.name.ends_with("avro")) {
        let file = avro.to_parquet()?;
        writers.push(Baseline {
            name: "arrow-avro",
            least_speedup: 1.0,
            job: job(|| avro.to_parquet()),
        });
        writers.push(Baseline {
            name: "values",
            least_speedup: 6.0,
            job: job(|| avro.to_parquet_by_values(payloads)),
        });
        readers.push(Baseline {
            name: "arrow-avro",
            least_speedup: 1.0,
            job: job(move || avro.encode_again(file.clone())),
        });
    } else if let Some(avro) = &avro {
        writers.push(Baseline {
            name: "arrow-json",
            least_speedup: 1.2,
            job: job(|| baselines::json_to_parquet(avro.arrow_schema()?, payloads)),
        });
    }
    report(
        dataset,
        "to Parquet",
        entries.map(|entries| job(|| converter.to_parquet(entries))),
        &writers,
    )?;
    let rebuild =
        |file: &Bytes| converter.to_entries(file.clone(), |entries| drop(black_box(entries)));
    report(dataset, "from Parquet", files.map(|file| job(|| rebuild(file))), &readers)?;

    if dataset.name == "flights-avro" {
        let mut lz4 = 0;
        for entry in &entries.batched {
            let entry = Entry::parse(&entry.bytes)?;
            lz4 += entry.metadata.len() + Compression::Lz4.compress(entry.payload)?.len();
        }
        let detail = format!("{} bytes to {lz4}", files.batched.len());
        figure(
            "the table's size, to LZ4 entries",
            files.batched.len() as f64 / lz4 as f64,
            ..=0.45,
            &detail,
        );
    }
    Ok(())
}

/// Converts the same payloads without their schema.
fn compare_inference(dataset: &Dataset) -> Result<()> {
    let registered = Converter::new(dataset)?;
    let typed = dataset.entries(true);
    let payloads = dataset.payloads.clone();
    let untyped = Dataset { name: dataset.name, schema: None, payloads }.entries(true);
    let inferring = Converter::inferring(&untyped)?;
    inferring.checked(&untyped)?;
    let with_schema = job(|| registered.to_parquet(&typed));
    let known = job(|| inferring.to_parquet(&untyped));
    let unknown = job(|| Converter::inferring(&untyped)?.to_parquet(&untyped));
    let seconds = race(&[&*with_schema, &*known, &*unknown])?;
    let detail = |own: f64| format!("{:.0} ms to {:.0}", own * 1000.0, seconds[0] * 1000.0);
    let name = "to Parquet, inferred, against a registered schema";
    figure(name, seconds[0] / seconds[1], 0.8.., &detail(seconds[1]));
    let name = "the same, in a commit whose messages all have a new shape";
    figure(name, seconds[0] / seconds[2], .., &detail(seconds[2]));
    Ok(())
}

fn report(dataset: &Dataset, way: &str, own: Forms<Job>, baselines: &[Baseline]) -> Result<()> {
    let others = baselines.iter().map(|baseline| &baseline.job);
    let jobs: Vec<_> =
        [&own.batched, &own.unbatched].into_iter().chain(others).map(|job| &**job as _).collect();
    let seconds = race(&jobs)?;
    for (form, own) in ["batched", "unbatched"].into_iter().zip(&seconds) {
        let rate = dataset.payloads.len() as f64 / own;
        let mebibytes = dataset.bytes() as f64 / own / f64::from(1 << 20);
        figure(
            &format!("{way}, {form}, MiB of payload a second"),
            mebibytes,
            ..,
            &format!("{rate:.0} messages a second"),
        );
        for (Baseline { name, least_speedup, .. }, other) in baselines.iter().zip(&seconds[2..]) {
            let detail = format!("{:.0} ms to {:.0}", own * 1000.0, other * 1000.0);
            figure(
                &format!("{way}, {form}, against {name}"),
                other / own,
                *least_speedup..,
                &detail,
            );
        }
    }
    Ok(())
}
