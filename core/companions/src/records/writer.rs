//! Appends records, each in one write, so that those of several writers never mix.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use pyml_media::limits::RECORD_BYTES;

use super::json;

pub struct Writer {
    name: String,
    output: Box<dyn Write + Send>,
}

impl Writer {
    pub fn stdout() -> Self {
        Self { name: "standard output".into(), output: Box::new(io::stdout()) }
    }

    pub fn append(path: &Path, warn: impl FnOnce(String)) -> Result<Self, String> {
        let name = path.display().to_string();
        let refusal = |cause| format!("cannot write to {name}: {cause}");
        let file = File::options().create(true).append(true).open(path).map_err(refusal)?;
        // Every writer holds a shared lock, so one that is refused may be seeing a write under way.
        let is_alone = !matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        if is_alone && end_last_line(&file, path).map_err(refusal)? {
            warn(format!("{name} ended in half a record, which is now removed"));
        }
        // Not every kind of file has locks.
        let _ = file.try_lock_shared();
        Ok(Self { name, output: Box::new(file) })
    }

    /// Leaves `record` as it was.
    pub fn write(&mut self, record: &mut String) -> Result<(), String> {
        RECORD_BYTES.check(record.len())?;
        record.push('\n');
        let written = self.output.write_all(record.as_bytes());
        record.pop();
        written.map_err(|cause| format!("cannot write to {}: {cause}", self.name))
    }
}

/// Makes the file end with a newline. True if a truncated record had to be removed.
fn end_last_line(mut file: &File, path: &Path) -> io::Result<bool> {
    let len = file.metadata()?.len();
    // Pipes and devices have no length.
    let Some(Ok(source)) = (len > 0).then(|| File::open(path)) else { return Ok(false) };
    let last = |count: u64| {
        let mut bytes = vec![0; count as usize];
        source.read_exact_at(&mut bytes, len - count).map(|()| bytes)
    };
    if last(1)? == b"\n" {
        return Ok(false);
    }
    let tail = last(len.min(RECORD_BYTES.most as u64 + 1))?;
    let line = tail.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let is_cut = line.len() <= RECORD_BYTES.most && json::is_cut_short(line);
    if is_cut { file.set_len(len - line.len() as u64) } else { file.write_all(b"\n") }?;
    Ok(is_cut)
}
