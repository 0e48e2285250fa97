//! What an element with workers owes to events and to upstream's pool.

use super::Hosted;

impl Hosted {
    /// Waits until all that workers have been given has left.
    pub(crate) fn settle(&self) {
        if self.turns.is_running() {
            self.host.hurry();
            self.turns.settle();
        }
    }

    pub(super) fn interrupt(&self) {
        self.turns.interrupt();
        self.host.hurry();
    }

    /// Keeps an event from overtaking frames that workers have, or has it flush them.
    pub(crate) fn make_way(&self, event: &gst::Event) {
        match event.type_() {
            gst::EventType::FlushStart => self.interrupt(),
            _ if event.is_serialized() => self.settle(),
            _ => {}
        }
    }

    /// Has upstream's pool allow for the buffers that workers hold.
    pub(crate) fn ask_for_spare_buffers(&self, query: &mut gst::query::Allocation) {
        let held = self.terms().map_or(0, |terms| terms.contract.plan.depth() as u32);
        let info = query.get().0.and_then(|caps| gst_video::VideoInfo::from_caps(caps).ok());
        let Some(info) = info.filter(|_| held > 0) else { return };
        let pools: Vec<_> = query.allocation_pools().collect();
        if pools.is_empty() {
            query.add_allocation_pool(None::<&gst::BufferPool>, info.size() as u32, held, 0);
        }
        for ((pool, size, min, max), index) in pools.into_iter().zip(0..) {
            let min = if max == 0 { min + held } else { max.min(min + held) };
            query.set_nth_allocation_pool(index, pool.as_ref(), size, min, max);
        }
    }
}
