//! What the companions have in common.

use gst::PadDirection;
use gst_base::prelude::*;
pub(super) use gst_base::subclass::base_transform::GenerateOutputSuccess as Output;
use pyml_catalogue::MODELPIPE_PREFIXES;

use crate::caps::batch;
use crate::compat::gst_launch;
use crate::log::CAT;
use crate::{meta, report};

/// Makes a struct with properties the implementation of an abstract GObject type, `Element`,
/// and defines its debug category, `CAT`.
macro_rules! companion {
    (
        type: $type:ident extends $parent:ty,
        category: $category:literal,
        name: $name:literal,
        class: $class:literal,
        description: $description:literal,
        pads: $pads:expr,
        $(constructed: $constructed:expr,)?
    ) => {
        pub(super) static CAT: std::sync::LazyLock<gst::DebugCategory> =
            std::sync::LazyLock::new(|| $crate::log::category($category, $name));

        glib::wrapper! {
            pub(crate) struct Element(ObjectSubclass<$type>)
                @extends $parent, gst::Element, gst::Object;
        }

        #[glib::object_subclass]
        impl ObjectSubclass for $type {
            const NAME: &'static str = concat!("GstPyml", stringify!($type));
            const ABSTRACT: bool = true;
            type Type = Element;
            type ParentType = $parent;
        }

        #[glib::derived_properties]
        impl ObjectImpl for $type {
            fn constructed(&self) {
                self.parent_constructed();
                // Of a `construct` property that a pipeline gives twice, the first value would win.
                for spec in Self::derived_properties() {
                    self.obj().set_property_from_value(spec.name(), spec.default_value());
                }
                $($constructed(self.obj().upcast_ref());)?
            }
        }

        impl GstObjectImpl for $type {}

        impl ElementImpl for $type {
            fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
                static METADATA: std::sync::OnceLock<gst::subclass::ElementMetadata> =
                    std::sync::OnceLock::new();
                Some(METADATA.get_or_init(|| base::metadata($name, $class, $description)))
            }

            fn pad_templates() -> &'static [gst::PadTemplate] {
                static PADS: std::sync::OnceLock<Vec<gst::PadTemplate>> = std::sync::OnceLock::new();
                PADS.get_or_init(|| $pads)
            }
        }
    };
}

/// The part of `BaseTransformImpl` that hands each buffer to `self.process`. With `transform_ip`,
/// the base class would copy each shared buffer, whether or not the filter changes it.
macro_rules! in_place {
    (passthrough: $passthrough:literal) => {
        const MODE: gst_base::subclass::BaseTransformMode =
            gst_base::subclass::BaseTransformMode::AlwaysInPlace;
        const PASSTHROUGH_ON_SAME_CAPS: bool = $passthrough;
        const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

        fn generate_output(&self) -> Result<base::Output, gst::FlowError> {
            let Some(mut buffer) = self.take_queued_buffer() else {
                return Ok(base::Output::NoOutput);
            };
            self.process(&mut buffer).map(|()| base::Output::Buffer(buffer))
        }
    };
}

/// The `propose_allocation` of a filter that reads or draws on pixels, and so needs them cropped.
macro_rules! refuse_crop_meta {
    () => {
        fn propose_allocation(
            &self,
            decided: Option<&gst::query::Allocation>,
            query: &mut gst::query::Allocation,
        ) -> Result<(), gst::LoggableError> {
            let answered = self.parent_propose_allocation(decided, query);
            $crate::caps::negotiation::refuse_crop_meta(query);
            answered
        }
    };
}

pub(super) use companion;
pub(super) use in_place;
pub(super) use refuse_crop_meta;

pub(super) fn filter_pads(caps: gst::Caps) -> Vec<gst::PadTemplate> {
    vec![always(PadDirection::Sink, &caps), always(PadDirection::Src, &caps)]
}

pub(super) fn sink_pads() -> Vec<gst::PadTemplate> {
    vec![always(PadDirection::Sink, &gst::Caps::new_any())]
}

pub(super) fn publish_metas(filter: &gst_base::BaseTransform) {
    meta::publish(filter.src_pad());
}

/// `mp` or `pyml`, as the element was asked for.
pub(super) fn prefix(element: &impl IsA<gst::Element>) -> &'static str {
    let name = element.type_().name().trim_start_matches("Gst");
    let prefix = MODELPIPE_PREFIXES.into_iter().find(|prefix| name.starts_with(prefix));
    prefix.expect("the base types are abstract").trim_end_matches('_')
}

/// What `gst-inspect-1.0` says of an element.
pub(super) fn metadata(
    name: &str,
    class: &str,
    description: &str,
) -> gst::subclass::ElementMetadata {
    gst::subclass::ElementMetadata::new(name, class, description, "The pyml developers")
}

/// The template of a pad that is always there, called `sink` or `src`.
pub(super) fn always(direction: PadDirection, caps: &gst::Caps) -> gst::PadTemplate {
    let name = if direction == PadDirection::Sink { "sink" } else { "src" };
    gst::PadTemplate::new(name, direction, gst::PadPresence::Always, caps)
        .expect("a valid template")
}

/// The value of a `location` that must be set to `what`.
pub(super) fn required(location: Option<String>, what: &str) -> Result<String, gst::ErrorMessage> {
    let unset = || report::error(gst::ResourceError::Settings, format!("set location to {what}"));
    location.filter(|location| !location.is_empty()).ok_or_else(unset)
}

/// Has a sink neither preroll, nor wait for the clock, nor keep its last buffer.
pub(super) fn never_wait(sink: &gst_base::BaseSink) {
    sink.set_property("sync", false);
    // Captions come seldom, and the pipeline should not wait for the first.
    sink.set_property("async", false);
    gst_launch::see_that_eos_is_heard(sink.upcast_ref());
    sink.set_property("enable-last-sample", false);
}

/// Whether `new` breaks the stream. A segment that is repeated, or only moves the end, does not.
/// One after a flush does, since that unsets the element's.
pub(super) fn is_break(
    element: &impl IsA<gst_base::BaseTransform>,
    new: &gst::event::Segment,
) -> bool {
    let origin = |at: &gst::Segment| (at.start(), at.time(), at.base(), at.rate());
    origin(new.segment()) != origin(&element.segment())
}

/// The template of request pads, called `sink_%u` or `src_%u`.
pub(super) fn numbered(direction: PadDirection, caps: &gst::Caps) -> gst::PadTemplate {
    let name = if direction == PadDirection::Sink { "sink_%u" } else { "src_%u" };
    gst::PadTemplate::new(name, direction, gst::PadPresence::Request, caps)
        .expect("a valid template")
}

/// For a sink that takes any caps, and would find nothing on a batch's empty buffer.
pub(super) fn refuse_batches(
    element: &impl IsA<gst::Element>,
    caps: &gst::Caps,
) -> Result<(), gst::LoggableError> {
    if !batch::is_named_by(caps) {
        return Ok(());
    }
    let cause = "this element takes one stream, not batches; put it after streamdemux";
    let _ = report::fail(element, gst::CoreError::Negotiation, cause);
    Err(gst::loggable_error!(CAT, "{cause}"))
}
