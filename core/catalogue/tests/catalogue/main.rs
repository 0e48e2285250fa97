//! The catalogue, over real files and a real Python.

mod changes;
mod classes;
mod places;
mod probes;
mod world;
