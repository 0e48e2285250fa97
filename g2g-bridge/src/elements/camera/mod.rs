//! `camera`: a live source around the core's [`Camera`](pyml_companions::camera::Camera).

mod connection;
mod element;

use g2g_core::runtime::{Registry, SourceFactory};
use pyml_catalogue::Catalogue;
use pyml_companions::CAMERA;

pub use self::connection::{CameraSupport, set_camera_support};
use self::element::{Camera, guessed_caps};
use super::names::free_names;

pub(crate) fn register(registry: &mut Registry, catalogue: &Catalogue) {
    for name in free_names(CAMERA, registry, catalogue) {
        let factory = SourceFactory::new(name, guessed_caps(), || Box::new(Camera::new()));
        registry.register_source(factory);
    }
}
