//! Reads the rotation of a Matroska or WebM file.

/// The description of the tracks is looked for in this many bytes at the start of a file.
pub const HEAD_BYTES: usize = 64 << 10;

const MAGIC: [u8; 4] = [0x1A, 0x45, 0xDF, 0xA3];
const SEGMENT: u64 = 0x1853_8067;
const TRACKS: u64 = 0x1654_AE6B;
const TRACK_ENTRY: u64 = 0xAE;
const VIDEO: u64 = 0xE0;
const PROJECTION: u64 = 0x7670;
const PROJECTION_TYPE: u64 = 0x7671;
const YAW: u64 = 0x7673;
const PITCH: u64 = 0x7674;
const ROLL: u64 = 0x7675;

/// Takes a number of variable length, with the bit that marks that length.
fn number(bytes: &mut &[u8]) -> Option<(u64, u32)> {
    let len = Some(bytes.first()?.leading_zeros() + 1).filter(|len| *len <= 8)?;
    let digits = bytes.split_off(..len as usize)?;
    Some((digits.iter().fold(0, |number, digit| number << 8 | u64::from(*digit)), len))
}

/// The contents of each element with this id. Only a segment may be cut short.
fn elements(mut parent: &[u8], id: u64) -> impl Iterator<Item = &[u8]> {
    let next = move || {
        let ((found, _), (size, len)) = (number(&mut parent)?, number(&mut parent)?);
        let size = usize::try_from(size ^ (1 << (7 * len))).ok()?;
        let size = if found == SEGMENT { size.min(parent.len()) } else { size };
        Some((found, parent.split_off(..size)?))
    };
    std::iter::from_fn(next).filter(move |it| it.0 == id).map(|it| it.1)
}

fn child(parent: &[u8], id: u64) -> Option<&[u8]> {
    elements(parent, id).next()
}

fn float(bytes: &[u8]) -> Option<f64> {
    let single = bytes.try_into().map(|it| f32::from_be_bytes(it).into());
    single.or_else(|_| bytes.try_into().map(f64::from_be_bytes)).ok()
}

/// The `image-orientation` tag of the first video track, if that has a flat projection.
fn tag_of(tracks: &[u8]) -> Option<&'static str> {
    let video = elements(tracks, TRACK_ENTRY).find_map(|track| child(track, VIDEO))?;
    let projection = child(video, PROJECTION)?;
    let is_flat = child(projection, PROJECTION_TYPE).unwrap_or_default().iter().all(|it| *it == 0);
    let [yaw, pitch, roll] = [YAW, PITCH, ROLL].map(|id| {
        let degrees = child(projection, id).and_then(float).unwrap_or(0.0);
        (degrees.round() as i64).rem_euclid(360)
    });
    // The yaw mirrors the image, and the roll then rotates it counterclockwise.
    Some(match (is_flat.then_some(pitch)?, yaw, roll) {
        (0, 0, 90) => "rotate-270",
        (0, 0, 180) => "rotate-180",
        (0, 0, 270) => "rotate-90",
        (0, 180, 0) => "flip-rotate-0",
        (0, 180, 90) => "flip-rotate-270",
        (0, 180, 180) => "flip-rotate-180",
        (0, 180, 270) => "flip-rotate-90",
        _ => return None,
    })
}

/// Reads a file that arrives in pieces, from its first byte on.
#[derive(Default)]
pub struct RotationFinder {
    head: Vec<u8>,
    is_done: bool,
    tag: Option<&'static str>,
}

impl RotationFinder {
    /// Ignores any other kind of file.
    pub fn take(&mut self, bytes: &[u8]) {
        if self.is_done {
            return;
        }
        self.head.extend(bytes.iter().take(HEAD_BYTES - self.head.len()));
        let is_matroska = self.head.iter().zip(MAGIC).all(|(byte, wanted)| *byte == wanted);
        let segment = child(&self.head, SEGMENT).filter(|_| is_matroska);
        let tracks = segment.and_then(|segment| child(segment, TRACKS));
        self.tag = tracks.and_then(tag_of);
        self.is_done = tracks.is_some() || !is_matroska || self.head.len() == HEAD_BYTES;
    }

    /// The value for an `image-orientation` tag. `None` if the video is stored upright.
    pub fn tag(&self) -> Option<&'static str> {
        self.tag
    }
}
