//! The SQLite file. A thread commits rows in batches, so the stream does not wait for the disk.

use std::error::Error;
use std::path::{self, Path};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::embedding::Embedding;
use crate::compat::sqlite_locks::{self, FileMutex};

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS embeddings \
    (source_id TEXT NOT NULL, pts REAL NOT NULL, model_name TEXT NOT NULL, vector BLOB NOT NULL)";
const INSERT: &str =
    "INSERT INTO embeddings (source_id, pts, model_name, vector) VALUES (?, ?, ?, ?)";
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
    for Row { source, seconds, embedding } in &batch[..alike] {
        let values = (source, seconds, &embedding.model, embedding.vector());
        transaction.prepare_cached(INSERT)?.execute(values)?;
    }
    transaction.commit()?;
    let describe = |(model, bytes): (String, i64)| format!("{} numbers from {model}", bytes / 4);
    batch.get(alike).map_or(Ok(()), |odd| {
        Err(format!("its vectors are {}, and this is {}", describe(held), describe(kind(odd)))
            .into())
    })
}
