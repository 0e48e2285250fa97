//! `camera`: live video from a URI, with all of its rules. A backend only makes [connections](Connector).

mod policy;
mod session;
mod timeline;
mod uri;

pub use self::policy::{Failure, Policy, State};
pub use self::session::{Camera, Connector, Feed};
pub use self::timeline::Timeline;
pub use self::uri::{CameraUri, hide_passwords};

pub const DESCRIPTION: &str = "Gives a camera's decoded video, and reconnects when it is lost";
pub const URI_BLURB: &str = "Such as rtsp://user:password@host/path. Reading it hides the password";
pub const TIMEOUT_BLURB: &str = "Seconds without video after which it connects again";
pub const DEFAULT_TIMEOUT: f64 = 5.0;
pub const MIN_TIMEOUT: f64 = 0.1;
pub const MAX_TIMEOUT: f64 = 3600.0;

/// How long after its timestamp a frame may arrive, which sinks allow for.
pub const LATENCY: std::time::Duration = std::time::Duration::from_millis(100);
