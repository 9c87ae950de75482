//! The record batches of a Parquet or an Arrow IPC file.

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileReader, StreamDecoder};
use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Compression, Type};
use parquet::file::metadata::ColumnChunkMetaData;

use super::ahead::Ahead;
use crate::frame::signature::Columnar;
use crate::frame::window::Window;

/// Few enough to stay in the processor's cache. A batch of long rows has fewer.
pub const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 16 << 20;
/// Writers give up a dictionary that grows much larger, and the reader would then have to make one.
const DICTIONARY_BYTES: u64 = 32 << 10;

pub enum Batch {
    Rows(RecordBatch),
    /// A stream has no whole batch for now.
    Pending,
    End,
}

pub enum Batches {
    Parquet { batches: Ahead, schema: SchemaRef, rows: u64 },
    File(Box<FileReader<BufReader<File>>>),
    Stream(Box<Stream>),
}

impl Batches {
    /// Of a whole file that is no stream.
    pub fn of_file(kind: Columnar, file: File) -> io::Result<Batches> {
        match kind {
            Columnar::Parquet => open_parquet(&file),
            _ => guarded(|| FileReader::try_new_buffered(file, None)).map(|reader| Batches::File(reader.into())),
        }
    }

    /// A stream has none until it has been read from.
    pub fn schema(&self) -> Option<SchemaRef> {
        match self {
            Batches::Parquet { schema, .. } => Some(Arc::clone(schema)),
            Batches::File(reader) => Some(reader.schema()),
            Batches::Stream(stream) => stream.decoder.schema(),
        }
    }

    /// With `keeps`, the window forgets nothing.
    pub fn next(&mut self, window: &mut Window, keeps: bool) -> io::Result<Batch> {
        let batch = match self {
            Batches::Parquet { batches, .. } => batches.next()?,
            Batches::File(reader) => guarded(|| reader.next().transpose())?,
            Batches::Stream(stream) => return stream.next(window, keeps),
        };
        Ok(batch.map_or(Batch::End, Batch::Rows))
    }
}

fn open_parquet(file: &File) -> io::Result<Batches> {
    let copy = file.try_clone()?;
    let builder = guarded(|| ParquetRecordBatchReaderBuilder::try_new(copy))?;
    let groups = builder.metadata().row_groups();
    let mut codecs = groups.iter().flat_map(|group| group.columns()).map(|column| column.compression());
    if codecs.any(|codec| matches!(codec, Compression::BROTLI(_) | Compression::LZO)) {
        return Err(io::Error::other("it is compressed with Brotli or LZO: save it with Snappy, zstd, gzip or LZ4"));
    }
    let row_bytes = groups.iter().filter_map(|group| group.total_byte_size().checked_div(group.num_rows())).max();
    let batch_rows = (BATCH_BYTES / row_bytes.unwrap_or(1).max(1) as usize).clamp(1, BATCH_ROWS);
    let rows = builder.metadata().file_metadata().num_rows().max(0) as u64;
    let mut legacy = LegacyTimes::open(file, &builder, batch_rows)?;
    let builder = guarded(|| keeping_dictionaries(file, &builder))?;
    let mut reader = guarded(|| builder.with_batch_size(batch_rows).build())?;
    let schema = reader.schema();
    let mut next = move || match (guarded(|| reader.next().transpose())?, &mut legacy) {
        (Some(batch), Some(legacy)) => legacy.mend(&batch).map(Some),
        (batch, _) => Ok(batch),
    };
    Ok(Batches::Parquet { batches: Ahead::new(std::iter::from_fn(move || next().transpose())), schema, rows })
}

/// Text that has a small dictionary in each row group is read as numbers of its entries.
fn keeping_dictionaries(
    file: &File,
    plain: &ParquetRecordBatchReaderBuilder<File>,
) -> parquet::errors::Result<ParquetRecordBatchReaderBuilder<File>> {
    let is_small = |chunk: &ColumnChunkMetaData| {
        chunk.dictionary_page_offset().is_some_and(|start| chunk.data_page_offset().abs_diff(start) <= DICTIONARY_BYTES)
    };
    let (mut fields, stored) = (plain.schema().fields().to_vec(), plain.parquet_schema());
    for leaf in 0..stored.num_columns() {
        let field = &mut fields[stored.get_column_root_idx(leaf)];
        if matches!(field.data_type(), DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
            && plain.metadata().row_groups().iter().all(|group| is_small(group.column(leaf)))
        {
            let coded = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            *field = Arc::new(field.as_ref().clone().with_data_type(coded));
        }
    }
    let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
    let metadata = ArrowReaderMetadata::try_new(Arc::clone(plain.metadata()), options)
        .or_else(|_| ArrowReaderMetadata::try_new(Arc::clone(plain.metadata()), ArrowReaderOptions::new()))?;
    Ok(ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, metadata))
}

/// Spark and Hive write times as INT96. Read as nanoseconds, the year 9999 would wrap round to a likely time, so such
/// columns are read a second time, as microseconds.
struct LegacyTimes {
    columns: Vec<usize>,
    reader: ParquetRecordBatchReader,
}

impl LegacyTimes {
    fn open(file: &File, first: &ParquetRecordBatchReaderBuilder<File>, rows: usize) -> io::Result<Option<Self>> {
        let (mut columns, mut fields) = (Vec::new(), first.schema().fields().to_vec());
        let stored = first.parquet_schema().root_schema().get_fields();
        for (column, (field, stored)) in fields.iter_mut().zip(stored).enumerate() {
            if let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type()
                && stored.is_primitive()
                && stored.get_physical_type() == Type::INT96
            {
                let coarse = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
                *field = Arc::new(field.as_ref().clone().with_data_type(coarse));
                columns.push(column);
            }
        }
        if columns.is_empty() {
            return Ok(None);
        }
        let (file, options) = (file.try_clone()?, ArrowReaderOptions::new().with_schema(Schema::new(fields).into()));
        let reader = guarded(|| {
            let only = ProjectionMask::roots(first.parquet_schema(), columns.iter().copied());
            let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?;
            builder.with_projection(only).with_batch_size(rows).build()
        })?;
        Ok(Some(LegacyTimes { columns, reader }))
    }

    fn mend(&mut self, batch: &RecordBatch) -> io::Result<RecordBatch> {
        let coarse = guarded(|| self.reader.next().transpose())?.ok_or_else(|| damaged("a column ends early"))?;
        let mut arrays = batch.columns().to_vec();
        for (&column, coarse) in self.columns.iter().zip(coarse.columns()) {
            let micros = coarse.as_primitive::<TimestampMicrosecondType>().iter().flatten();
            let nanos = arrays[column].as_primitive::<TimestampNanosecondType>().iter().flatten();
            let (mut wraps, mut is_finer) = (false, false);
            for (micros, nanos) in micros.zip(nanos) {
                let exact = micros.checked_mul(1_000);
                (wraps, is_finer) = (wraps || exact.is_none(), is_finer || exact.is_some_and(|exact| exact != nanos));
            }
            if wraps && is_finer {
                let name = batch.schema_ref().field(column).name();
                let reason = "has both nanoseconds and years outside 1678 to 2261: save it in microseconds";
                return Err(io::Error::other(format!("the column `{name}` {reason}")));
            }
            if wraps {
                arrays[column] = Arc::clone(coarse);
            }
        }
        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        RecordBatch::try_from_iter(names.zip(arrays)).map_err(damaged)
    }
}

/// An Arrow IPC stream, which is read as it comes.
#[derive(Default)]
pub struct Stream {
    decoder: StreamDecoder,
    /// What the decoder has yet to take of the bytes before `offset`.
    unread: Buffer,
    offset: u64,
}

impl Stream {
    fn next(&mut self, window: &mut Window, keeps: bool) -> io::Result<Batch> {
        loop {
            if let Some(batch) = guarded(|| self.decoder.decode(&mut self.unread))? {
                return Ok(Batch::Rows(batch));
            }
            self.unread = Buffer::from(window.from(self.offset));
            self.offset += self.unread.len() as u64;
            if !self.unread.is_empty() {
                continue;
            }
            if window.ended() {
                return self.decoder.finish().map(|()| Batch::End).map_err(|_| cut_short());
            }
            if window.pauses() || !window.extend(if keeps { 0 } else { self.offset })? {
                return Ok(Batch::Pending);
            }
        }
    }
}

pub fn cut_short() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "its end is missing: it was cut short, or is still being written")
}

fn damaged(why: impl Display) -> io::Error {
    match why.to_string() {
        why if why.contains("encrypt") => io::Error::other("it is encrypted: save it without encryption"),
        why => io::Error::other(format!("it is damaged ({why}); copy or export it again")),
    }
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Calls a decoder. They panic on some damaged files, which is turned into an error, and is not printed.
pub fn guarded<T, E: Display>(decode: impl FnOnce() -> Result<T, E>) -> io::Result<T> {
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |about| {
            if !IS_GUARDED.get() {
                report(about);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    // After an error the decoder is not used again.
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(was_guarded);
    outcome.map_err(|_| damaged("its parts do not agree"))?.map_err(damaged)
}
