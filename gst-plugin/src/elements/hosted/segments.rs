//! Follows one input's streams and segments, to give its frames their stream time.

use pyml_host::log;
use pyml_media::{JoinedFiles, Segment};

use super::{Hosted, backend};
use crate::caps::stream::StreamCaps;
use crate::compat::split_overlap::Overlap;
use crate::compat::ts_start;
use crate::elements::batch::StreamInfo;
use crate::memory::output;

#[derive(Default)]
pub(crate) struct Segments {
    files: JoinedFiles,
    /// Of the latest stream-start event. Two joined files can have one id, but not one event.
    stream: Option<(gst::Seqnum, String)>,
    /// What [`ts_start::lead`] found, once the stream has had a segment.
    lead: Option<i64>,
    overlap: Option<Overlap>,
    /// The latest segment as it came, and with its stream time.
    received: Option<Segment>,
    current: Option<Segment>,
}

impl Segments {
    /// The segment of the next buffer. `None` unless the input is in time.
    #[inline]
    pub(crate) fn of_buffer(
        &mut self,
        buffer: &gst::BufferRef,
        caps: &StreamCaps,
    ) -> Option<Segment> {
        let mut segment = self.current?;
        if let Some(overlap) = self.overlap.as_mut().filter(|_| caps.format.video().is_some()) {
            let early = overlap.before(output::timing(buffer));
            segment.time = segment.time.saturating_add_unsigned(early);
        }
        Some(segment)
    }

    /// Takes any event of a lone input.
    pub(crate) fn follow(&mut self, hosted: &Hosted, event: &gst::Event) {
        match event.view() {
            gst::EventView::StreamStart(start)
                if self.stream.as_ref().is_none_or(|(known, _)| *known != event.seqnum()) =>
            {
                (self.stream, self.lead) = (Some((event.seqnum(), start.stream_id().into())), None);
            }
            gst::EventView::Segment(segment) => {
                let own = segment.segment().downcast_ref().map(|it| backend::segment(Some(it)));
                self.begin(hosted, own);
            }
            _ => {}
        }
    }

    /// The segment of a frame that brings its stream's events with it.
    pub(crate) fn of_muxed(
        &mut self,
        hosted: &Hosted,
        info: &StreamInfo,
        buffer: &gst::BufferRef,
    ) -> Segment {
        // The stream-start event is the first.
        info.sticky_events.iter().take(1).for_each(|event| self.follow(hosted, event));
        let own = Some(backend::segment(Some(&info.segment)));
        if own != self.received || self.lead.is_none() {
            self.begin(hosted, own);
        }
        self.of_buffer(buffer, &info.caps).unwrap_or_default()
    }

    fn begin(&mut self, hosted: &Hosted, own: Option<Segment>) {
        (self.received, self.overlap) = (own, own.as_ref().and_then(Overlap::of));
        self.current = own.map(|own| self.place(hosted, own));
    }

    fn place(&mut self, hosted: &Hosted, own: Segment) -> Segment {
        let starts_file = self.lead.is_none();
        let id = self.stream.as_ref().map_or("", |(_, id)| id);
        let lead = *self.lead.get_or_insert_with(|| ts_start::lead(id, &own));
        let placed = self.files.place(Segment { time: own.time - lead, ..own }, starts_file);
        if starts_file {
            log!(hosted.bus, Debug, "the stream {id:?} starts at stream time {} ns", placed.time);
        }
        placed
    }
}
