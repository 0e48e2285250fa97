//! What a stream's timestamps mean.

mod segment;
mod stream_clock;

pub use self::segment::{JoinedFiles, Segment};
pub use self::stream_clock::{StreamClock, Tick, USUAL_FRAME};
