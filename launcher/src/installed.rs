//! The interpreter and the catalogue of this installation.

use pyml_catalogue::{Catalogue, Interpreter, installation};

pub(crate) fn catalogue() -> Catalogue {
    Catalogue::scan(&interpreter(), installation::package())
}

pub(crate) fn interpreter() -> pyml_media::Result<Interpreter> {
    Interpreter::choose(installation::package())
}
