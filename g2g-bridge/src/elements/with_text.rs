//! A transform whose `src` and `text_src` pads are both linked.

use std::sync::Arc;

use g2g_core::element::BoxFuture;
use g2g_core::{
    AsyncElement, Caps, CapsConstraint, CapsSet, ConfigureOutcome, DomainSet, G2gError,
    MultiOutputElement, MultiOutputSink, PipelinePacket,
};
use pyml_media::Pad;

use super::base::links::Links;
use super::{Base, PyTransform};
use crate::caps;
use crate::hosted::Hosted;

pub(crate) struct WithText {
    transform: PyTransform,
    /// The port of `src`. The other of the two is `text_src`.
    src: usize,
    has_sent_text_caps: bool,
}

impl WithText {
    pub(crate) fn new(hosted: Arc<Hosted>) -> Self {
        Self { transform: PyTransform::hosted(hosted), src: 0, has_sent_text_caps: false }
    }

    fn base(&self) -> &Base {
        &self.transform.base
    }
}

impl MultiOutputElement for WithText {
    type ProcessFuture<'a> = BoxFuture<'a, Result<(), G2gError>>;

    common_methods!();

    fn name_output_ports(&mut self, names: &[&str]) -> Result<(), usize> {
        let is_text = |name: &&str| *name == Pad::TextSrc.name();
        let is_src = |name: &&str| name.is_empty() || *name == Pad::Src.name();
        self.src = match names {
            [first, second] if is_src(first) && is_text(second) => 0,
            [first, second] if is_text(first) && is_src(second) => 1,
            _ => {
                let unknown = names.iter().position(|name| !is_src(name) && !is_text(name));
                return Err(unknown.unwrap_or(names.len().saturating_sub(1)));
            }
        };
        Ok(())
    }

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        self.base().intercept(upstream)
    }

    fn port_caps_constraint(&self, port: usize) -> Option<CapsConstraint<'_>> {
        Some(match port == self.src {
            true => self.transform.caps_constraint_as_transform(),
            false => CapsConstraint::Produces(CapsSet::one(caps::TEXT)),
        })
    }

    fn input_domains(&self) -> DomainSet {
        // g2g takes it that an element with several outputs gives system memory.
        let hosted = &self.base().hosted;
        hosted
            .constraints()
            .map_or(DomainSet::ALL, |constraints| DomainSet::only(constraints.memory()))
    }

    fn configure_pipeline(&mut self, caps: &Caps) -> Result<ConfigureOutcome, G2gError> {
        let outcome = self.transform.configure_pipeline(caps)?;
        let downstream = &mut self.transform.base.adapter()?.downstream;
        // g2g does not tell such an element what it chose for the outputs.
        (downstream.has_text_src, downstream.sent) = (true, None);
        Ok(outcome)
    }

    fn process<'a>(
        &'a mut self,
        packet: PipelinePacket,
        sink: &'a mut dyn MultiOutputSink,
    ) -> Self::ProcessFuture<'a> {
        Box::pin(async move {
            let (src, text_src) = (self.src, 1 - self.src);
            if !std::mem::replace(&mut self.has_sent_text_caps, true) {
                sink.push_to(text_src, PipelinePacket::CapsChanged(caps::TEXT)).await?;
            }
            // Here the packet has the input's caps, and no call comes before it.
            if let PipelinePacket::CapsChanged(caps) = &packet {
                self.configure_pipeline(caps)?;
            }
            let outcome = self.transform.handle(packet, Links::Two { sink, src, text_src }).await;
            self.transform.base.end_if_failed(outcome, Links::Two { sink, src, text_src }).await
        })
    }
}
