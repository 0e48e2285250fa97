//! `camera`: a live source around the core's [`Camera`](pyml_companions::camera::Camera).

mod connection;
mod element;

use g2g_core::runtime::{Registry, SourceFactory};
use pyml_catalogue::Catalogue;
use pyml_companions::{CAMERA, names_of};

pub use self::connection::{CameraSupport, set_camera_support};
use self::element::{Camera, guessed_caps};

pub(crate) fn register(registry: &mut Registry, catalogue: &Catalogue) {
    for name in names_of(CAMERA, catalogue) {
        if !registry.knows_element(&name) {
            // g2g wants names that live for ever.
            let factory =
                SourceFactory::new(name.leak(), guessed_caps(), || Box::new(Camera::new()));
            registry.register_source(factory);
        }
    }
}
