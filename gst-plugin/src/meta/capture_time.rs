//! Reads the time of day from a buffer's reference timestamps.

/// From 1900, when NTP's time starts, to 1970.
const NTP_TO_UNIX: u64 = 2_208_988_800 * 1_000_000_000;

/// In nanoseconds since 1970. Other references, such as PTP's or a driver's, are not in UTC.
#[inline]
pub(crate) fn of(buffer: &gst::BufferRef) -> Option<u64> {
    buffer.iter_meta::<gst::ReferenceTimestampMeta>().find_map(|meta| {
        let time = meta.timestamp().nseconds();
        match meta.reference().structure(0)?.name().as_str() {
            "timestamp/x-ntp" => time.checked_sub(NTP_TO_UNIX),
            "timestamp/x-unix" => Some(time),
            _ => None,
        }
    })
}
