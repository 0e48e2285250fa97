//! The tracer `pymlnames`, which takes ModelPipe's names from gst-python for one process.
//!
//! A name belongs to the plugin that registered it last. A tracer is made after
//! the registry is read and saved, and before any element is. So the order of the
//! scan does not matter, and other programs that share the registry see no change.

use std::env;
use std::sync::OnceLock;

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use pyml_catalogue::{BACKEND_VARIABLES, CLAIM_TRACER, Convention, has_modelpipe_prefix};

use super::{Named, gst_python};
use crate::log::CAT;

static CLAIMED: OnceLock<(gst::Plugin, Vec<Named>)> = OnceLock::new();

pub(crate) fn register(plugin: &gst::Plugin, elements: &[Named]) -> Result<(), glib::BoolError> {
    let claimed = elements.iter().filter(|element| has_modelpipe_prefix(element.name()));
    CLAIMED.get_or_init(|| (plugin.clone(), claimed.cloned().collect()));
    gst::Tracer::register(Some(plugin), CLAIM_TRACER, Claim::static_type())
}

fn claim(plugin: &'static gst::Plugin, elements: &'static [Named]) {
    let take = move |element: &Named| {
        if gst_python::owns(element.name())
            && let Err(cause) = element.register(plugin)
        {
            gst::error!(CAT, "{} stays gst-python's: {cause}", element.name());
        }
        // Elements point to their factory with no reference, and the loader's would replace and free it.
        std::mem::forget(gst::ElementFactory::find(element.name()));
    };
    elements.iter().for_each(take);
    // The loader registers its names again when one of its elements is made.
    gst::Registry::get().connect_feature_added(move |_, feature| {
        elements.iter().filter(|element| element.name() == feature.name()).for_each(take);
    });

    // The loader imports every file that it sees, and ModelPipe keeps the mode of its first import.
    let is_hosted = |element: &&Named| matches!(element, Named::Class(entry) if entry.description.class.convention == Convention::G2g);
    if elements
        .iter()
        .filter(is_hosted)
        .any(|element| gst_python::is_on_command_line(element.name()))
    {
        for name in BACKEND_VARIABLES {
            // SAFETY: this is within `gst_init`, and only `gst-launch-1.0` has elements on its
            // command line. It has no other thread yet.
            unsafe { env::set_var(name, "g2g") };
        }
    }
}

glib::wrapper! {
    pub(crate) struct Claim(ObjectSubclass<ClaimImp>) @extends gst::Tracer, gst::Object;
}

#[derive(Default)]
pub(crate) struct ClaimImp;

#[glib::object_subclass]
impl ObjectSubclass for ClaimImp {
    const NAME: &'static str = "GstPymlNames";
    type Type = Claim;
    type ParentType = gst::Tracer;
}

impl ObjectImpl for ClaimImp {
    fn constructed(&self) {
        self.parent_constructed();
        if let Some((plugin, elements)) = CLAIMED.get() {
            claim(plugin, elements);
        }
    }
}

impl GstObjectImpl for ClaimImp {}

impl TracerImpl for ClaimImp {}
