//! The role, constants and hooks of a class.

use super::Program;
use super::lineage::{Ancestor, Lineage};
use super::term::{Class, Id};
use crate::{ClassSpec, Convention, Role, Value};

const G2G_PROCESS_HOOKS: [&str; 5] = [
    "g2g_process",
    "g2g_process_batch",
    "g2g_process_payload",
    "g2g_process_cuda",
    "g2g_process_cuda_batch",
];
const G2G_PRODUCE_HOOKS: [&str; 2] = ["g2g_produce", "g2g_produce_cuda"];

impl Lineage {
    /// The role that a `pyml` base gives.
    pub(super) fn pyml_role(&self) -> Option<Role> {
        self.known().find_map(|name| match name.strip_prefix("pyml.")?.rsplit('.').next()? {
            "Transform" => Some(Role::Transform),
            "Sink" => Some(Role::Sink),
            "Source" => Some(Role::Source),
            "Aggregator" => Some(Role::Aggregator),
            _ => None,
        })
    }

    /// A class constant. The `pyml` bases state every one, and so hide the classes after them.
    fn constant(&self, name: &str) -> Option<Id> {
        let is_pyml = |ancestor: &Ancestor| matches!(ancestor, Ancestor::Known(name) if name.starts_with("pyml."));
        self.order.iter().take_while(|ancestor| !is_pyml(ancestor)).find_map(|ancestor| {
            match ancestor {
                Ancestor::Class(class) => class.scope.get(name),
                _ => None,
            }
        })
    }

    pub(super) fn has_any(&self, hooks: &[&str]) -> bool {
        hooks.iter().any(|hook| self.find(hook).is_some())
    }

    pub(super) fn has_g2g_hook(&self) -> bool {
        self.has_any(&G2G_PROCESS_HOOKS) || self.has_any(&G2G_PRODUCE_HOOKS)
    }

    fn g2g_role(&self) -> Role {
        if self.has_class("BaseSink") {
            Role::Sink
        } else if self.has_any(&G2G_PRODUCE_HOOKS) && !self.has_any(&G2G_PROCESS_HOOKS) {
            Role::Source
        } else {
            Role::Transform
        }
    }
}

impl Program<'_, '_> {
    pub(super) fn class_spec(
        &mut self,
        class: &Class,
        lineage: &Lineage,
        convention: Convention,
    ) -> ClassSpec {
        let role = lineage.pyml_role().unwrap_or_else(|| match convention {
            Convention::Pyml if lineage.has_any(&["frames"]) => Role::Source,
            Convention::Pyml => Role::Transform,
            Convention::G2g => lineage.g2g_role(),
        });
        let [input_caps, output_caps] =
            ["INPUT_CAPS", "OUTPUT_CAPS"].map(|name| self.text(lineage.constant(name)?));
        let mut flag = |name| match self.value(lineage.constant(name)?)? {
            Value::Bool(flag) => Some(flag),
            _ => {
                self.in_doubt = true;
                None
            }
        };
        let [reads, writes, accepts, draws] =
            ["READS_PIXELS", "WRITES_PIXELS", "ACCEPTS_DEVICE_FRAMES", "DRAWS_ON_DEVICE_FRAMES"]
                .map(&mut flag);
        let batch_hook = match convention {
            Convention::Pyml => "process_batch",
            Convention::G2g => "g2g_process_batch",
        };
        ClassSpec {
            name: class.name.clone(),
            doc: class.doc.clone(),
            role,
            convention,
            input_caps,
            output_caps,
            reads_pixels: reads.unwrap_or(true),
            writes_pixels: writes.unwrap_or(role != Role::Sink),
            device_frames: accepts == Some(true) || draws == Some(true),
            batches: lineage.has_any(&[batch_hook]),
        }
    }
}
