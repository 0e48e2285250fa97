//! The base of a small filter whose packets go on with the same caps.

use g2g_core::{Caps, G2gError, MemoryDomain, PipelinePacket};

/// An element whose `AsyncElement` has [`pass_through_methods`].
pub(crate) trait PassThrough {
    /// What it takes and gives. By default, anything.
    fn caps() -> Option<Caps> {
        None
    }

    /// Takes its input's caps. By default they do not matter.
    fn configure(&mut self, _: &Caps) -> Result<(), G2gError> {
        Ok(())
    }

    /// Gives a packet that it has kept, to be pushed ahead of `next`. It is called until it gives none.
    fn release(&mut self, _next: &PipelinePacket) -> Option<PipelinePacket> {
        None
    }

    /// Reads or changes a packet. Returns whether that is to be pushed.
    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError>;
}

/// The pixels of an RGBA frame. `None` for any other packet.
pub(crate) fn rgba_pixels(packet: &mut PipelinePacket) -> Result<Option<&mut [[u8; 4]]>, G2gError> {
    let PipelinePacket::DataFrame(frame) = packet else { return Ok(None) };
    match &mut frame.domain {
        MemoryDomain::System(data) => Ok(Some(data.as_mut_slice().as_chunks_mut().0)),
        _ => Err(G2gError::UnsupportedDomain),
    }
}

/// The part of `AsyncElement` that follows from [`PassThrough`].
macro_rules! pass_through_methods {
    () => {
        type ProcessFuture<'a> = g2g_core::element::BoxFuture<'a, Result<(), G2gError>>;

        fn intercept_caps(&self, upstream: &g2g_core::Caps) -> Result<g2g_core::Caps, G2gError> {
            Self::caps().map_or_else(|| Ok(upstream.clone()), |own| upstream.intersect(&own))
        }

        fn caps_constraint_as_transform(&self) -> g2g_core::CapsConstraint<'_> {
            use g2g_core::CapsConstraint::{Identity, IdentityAny};
            Self::caps().map_or(IdentityAny, |own| Identity(g2g_core::CapsSet::one(own)))
        }

        fn configure_pipeline(
            &mut self,
            caps: &g2g_core::Caps,
        ) -> Result<g2g_core::ConfigureOutcome, G2gError> {
            self.configure(caps).map(|()| g2g_core::ConfigureOutcome::Accepted)
        }

        fn process<'a>(
            &'a mut self,
            mut packet: PipelinePacket,
            out: &'a mut dyn g2g_core::OutputSink,
        ) -> Self::ProcessFuture<'a> {
            Box::pin(async move {
                while let Some(kept) = self.release(&packet) {
                    out.push(kept).await?;
                }
                // The runner sends the end on.
                if self.handle(&mut packet).await? && !matches!(packet, PipelinePacket::Eos) {
                    out.push(packet).await?;
                }
                Ok(())
            })
        }
    };
}
pub(crate) use pass_through_methods;
