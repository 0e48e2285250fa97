//! One clip's queue and thread. A full queue holds the stream up, so that no frame is lost.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use flume::{Receiver, RecvTimeoutError, SendTimeoutError, Sender};
use gst::ClockTime;

use super::encoder::Encoder;
use super::history::Frame;

/// How many frames an encoder may fall behind, besides those from before the alert.
const MAX_LAG: usize = 16;

/// An encoder that takes no frame for this long is given up.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Clip {
    pub(super) path: PathBuf,
    start: ClockTime,
    /// `None` ends the clip.
    queue: Sender<Option<gst::Buffer>>,
    outcome: Receiver<Result<(), String>>,
}

impl Clip {
    /// `first` has at least the frame that raised the alert.
    pub(super) fn start(
        path: PathBuf,
        encoder: Encoder,
        caps: gst::Caps,
        first: &VecDeque<Frame>,
    ) -> Result<Self, String> {
        let (queue, frames) = flume::bounded(first.len() + MAX_LAG);
        let (tell, outcome) = flume::bounded(1);
        let file = path.clone();
        let write = move || {
            let written = encoder.write(&file, &caps, frames.into_iter().map_while(|frame| frame));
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

    pub(super) fn add(&self, Frame { time, buffer }: &Frame) -> Result<(), String> {
        let mut stamped = buffer.copy();
        let own = stamped.make_mut();
        own.set_pts(time.saturating_sub(self.start));
        own.set_dts(None);
        // Otherwise a pool would find the memory in use, and allocate more.
        gst::ParentBufferMeta::add(own, buffer);
        self.send(Some(stamped))
    }

    /// The file is complete a little later.
    pub(super) fn end(&self) -> Result<(), String> {
        self.send(None)
    }

    fn send(&self, frame: Option<gst::Buffer>) -> Result<(), String> {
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
