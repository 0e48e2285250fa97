//! The shapes that g2g knows an element by. Each has a [`Base`], which holds the behaviour.

/// The methods for names and properties, which all of g2g's element traits have.
macro_rules! common_methods {
    () => {
        fn metadata(&self) -> g2g_core::ElementMetadata {
            self.base().hosted.element_class.metadata()
        }

        fn properties(&self) -> &'static [g2g_core::PropertySpec] {
            self.base().hosted.specs()
        }

        fn set_property(
            &mut self,
            name: &str,
            value: g2g_core::PropValue,
        ) -> Result<(), g2g_core::PropError> {
            self.base().hosted.set_property(name, value)
        }

        fn get_property(&self, name: &str) -> Option<g2g_core::PropValue> {
            self.base().hosted.get_property(name)
        }

        fn set_instance_name(&mut self, name: String) {
            pyml_host::stats::display::add_hosted(&name, self.base().hosted.host.stats());
            self.base().hosted.bus.set_name(name);
        }

        fn set_log_category(&mut self, category: String) {
            self.base().hosted.bus.0.lock().names.set_category(category);
        }
    };
}

mod aggregator;
pub(crate) mod base;
pub(crate) mod camera;
mod fan_in;
mod names;
mod source;
pub(crate) mod streams;
mod transform;
mod with_text;

pub(crate) use aggregator::Aggregator;
use base::Base;
pub use fan_in::LIVE_INPUTS_PROPERTY;
pub use source::FRAME_LIMIT_PROPERTY;
pub(crate) use source::Source;
pub use transform::PyTransform;
pub(crate) use with_text::WithText;
