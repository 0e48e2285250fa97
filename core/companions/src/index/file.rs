//! The SQLite file. A thread commits rows in batches, so the stream does not wait for the disk.

use std::error::Error;
use std::path::{self, Path};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use smol_str::SmolStr;

use super::embedding::Embedding;
use crate::compat::sqlite_locks::{self, FileMutex};

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS embeddings \
    (source_id TEXT NOT NULL, pts REAL NOT NULL, model_name TEXT NOT NULL, vector BLOB NOT NULL)";
const INSERT: &str =
    "INSERT INTO embeddings (source_id, pts, model_name, vector) VALUES (?, ?, ?, ?)";
/// Added with the first row of a box. Other readers and writers name the columns that they use.
const BOX_COLUMNS: [&str; 6] =
    ["label TEXT", "track_id INTEGER", "x INTEGER", "y INTEGER", "w INTEGER", "h INTEGER"];
const HAS_BOX_COLUMNS: &str =
    "SELECT 1 FROM pragma_table_info('embeddings') WHERE name = 'track_id'";
const INSERT_BOX: &str = "INSERT INTO embeddings \
    (source_id, pts, model_name, vector, label, track_id, x, y, w, h) \
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
const KIND: &str = "SELECT model_name, length(vector) FROM embeddings LIMIT 1";

/// The most rows in a commit. As many again may wait, and then the stream does.
const BATCH: usize = 1024;
/// How long a row waits for others to share its commit.
const LINGER: Duration = Duration::from_millis(100);
/// How long another program may keep the file locked.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub(super) struct Row {
    pub(super) source: String,
    /// The stream time, which a player can seek to. ModelPipe's column for it is `pts`.
    pub(super) seconds: f64,
    pub(super) embedding: Embedding,
    /// The label, the track and the pixels of the box that it is of.
    pub(super) object: Option<(SmolStr, Option<u64>, [i64; 4])>,
}

pub(super) struct Index {
    rows: SyncSender<Row>,
    writer: JoinHandle<Result<(), String>>,
}

impl Index {
    pub(super) fn open(location: String) -> Result<Self, String> {
        let connection = connect(location.as_ref());
        let refusal = move |cause| format!("cannot keep embeddings in {location}: {cause}");
        let (connection, mutex) = connection.map_err(&refusal)?;
        let (rows, waiting) = mpsc::sync_channel(BATCH);
        let writer = thread::spawn(move || write(connection, &mutex, &waiting).map_err(refusal));
        Ok(Self { rows, writer })
    }

    /// False after a failure, whose cause [`close`](Self::close) gives.
    pub(super) fn add(&self, row: Row) -> bool {
        self.rows.send(row).is_ok()
    }

    /// Returns once every row is on the disk.
    pub(super) fn close(self) -> Result<(), String> {
        drop(self.rows);
        self.writer.join().expect("the writer does not panic")
    }
}

fn connect(location: &Path) -> Outcome<(Connection, FileMutex)> {
    sqlite_locks::install();
    // To SQLite, some relative names are addresses, or mean that nothing is to be saved.
    let connection = Connection::open(path::absolute(location)?)?;
    let mutex = sqlite_locks::mutex(location)?;
    let _held = mutex.lock();
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.execute(SCHEMA, [])?;
    connection.prepare_cached(INSERT)?;
    Ok((connection, mutex.clone()))
}

fn write(mut connection: Connection, mutex: &FileMutex, waiting: &Receiver<Row>) -> Outcome {
    while let Ok(first) = waiting.recv() {
        let due = Instant::now() + LINGER;
        let next = || waiting.recv_timeout(due.saturating_duration_since(Instant::now())).ok();
        let batch: Vec<_> =
            [first].into_iter().chain(std::iter::from_fn(next)).take(BATCH).collect();
        let _held = mutex.lock();
        commit(&mut connection, &batch)?;
    }
    Ok(())
}

/// A search compares all the vectors, so they must be of one model and one length.
fn commit(connection: &mut Connection, batch: &[Row]) -> Outcome {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let kind = |row: &Row| (row.embedding.model.clone(), row.embedding.vector().len() as i64);
    let held = transaction.query_row(KIND, [], |row| row.try_into()).optional()?;
    let held = held.unwrap_or_else(|| kind(&batch[0]));
    let alike = batch.iter().take_while(|row| kind(row) == held).count();
    if batch.iter().any(|row| row.object.is_some())
        && !transaction.prepare(HAS_BOX_COLUMNS)?.exists([])?
    {
        for column in BOX_COLUMNS {
            transaction.execute(&format!("ALTER TABLE embeddings ADD COLUMN {column}"), [])?;
        }
    }
    for Row { source, seconds, embedding, object } in &batch[..alike] {
        let (model, vector) = (&embedding.model, embedding.vector());
        match object {
            None => transaction.prepare_cached(INSERT)?.execute((source, seconds, model, vector)),
            Some((label, track, [x, y, w, h])) => {
                let (label, track) = (label.as_str(), track.map(u64::cast_signed));
                let values = (source, seconds, model, vector, label, track, x, y, w, h);
                transaction.prepare_cached(INSERT_BOX)?.execute(values)
            }
        }?;
    }
    transaction.commit()?;
    let describe = |(model, bytes): (String, i64)| format!("{} numbers from {model}", bytes / 4);
    batch.get(alike).map_or(Ok(()), |odd| {
        Err(format!("its vectors are {}, and this is {}", describe(held), describe(kind(odd)))
            .into())
    })
}
