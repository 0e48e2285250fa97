//! One clip's queue and thread. A full queue holds the stream up, so that no frame is lost.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use flume::{Receiver, RecvTimeoutError, SendTimeoutError, Sender};

use crate::companion::{ClipEncoder, ClipFrame};

/// How many frames an encoder may fall behind, besides those from before the alert.
const MAX_LAG: usize = 16;

/// An encoder that takes no frame for this long is given up.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Clip {
    pub(super) path: PathBuf,
    start: u64,
    /// `None` ends the clip.
    queue: Sender<Option<ClipFrame>>,
    outcome: Receiver<Result<(), String>>,
}

impl Clip {
    /// `first` has at least the frame that raised the alert.
    pub(super) fn start(
        path: PathBuf,
        encoder: Arc<dyn ClipEncoder>,
        description: String,
        first: &VecDeque<ClipFrame>,
    ) -> Result<Self, String> {
        let (queue, frames) = flume::bounded(first.len() + MAX_LAG);
        let (tell, outcome) = flume::bounded(1);
        let file = path.clone();
        let write = move || {
            let frames = Box::new(frames.into_iter().map_while(|frame| frame));
            let written = encoder.write(&description, &file, frames);
            if written.is_err() && file.metadata().is_ok_and(|file| file.len() == 0) {
                let _ = fs::remove_file(&file);
            }
            // Nobody listens if the clip was given up.
            let _ = tell.send(written);
        };
        let clip = Self { path, start: first[0].time, queue, outcome };
        let thread = thread::Builder::new().name("pyml-clip".into()).spawn(write);
        thread.map_err(|cause| clip.failure(cause))?;
        first.iter().try_for_each(|frame| clip.add(frame))?;
        Ok(clip)
    }

    pub(super) fn add(&self, frame: &ClipFrame) -> Result<(), String> {
        self.send(Some(ClipFrame { time: frame.time.saturating_sub(self.start), ..frame.clone() }))
    }

    /// The file is complete a little later.
    pub(super) fn end(&self) -> Result<(), String> {
        self.send(None)
    }

    fn send(&self, frame: Option<ClipFrame>) -> Result<(), String> {
        match self.queue.send_timeout(frame, TIMEOUT) {
            Ok(()) => Ok(()),
            Err(SendTimeoutError::Disconnected(_)) => self.wait(),
            Err(SendTimeoutError::Timeout(_)) => Err(self.stuck()),
        }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub(super) fn is_over(&self) -> bool {
        self.outcome.is_disconnected()
    }

    pub(super) fn wait(&self) -> Result<(), String> {
        loop {
            let backlog = self.queue.len();
            return match self.outcome.recv_timeout(TIMEOUT) {
                Ok(outcome) => outcome.map_err(|cause| self.failure(cause)),
                Err(RecvTimeoutError::Timeout) if self.queue.len() < backlog => continue,
                Err(_) => Err(self.stuck()),
            };
        }
    }

    fn stuck(&self) -> String {
        self.failure("the encoder has stopped taking frames")
    }

    fn failure(&self, cause: impl std::fmt::Display) -> String {
        format!("cannot write the clip {}: {cause}", self.path.display())
    }
}
