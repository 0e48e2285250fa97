//! The classes that a program holds, which a host finds by a `module` that stands for each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use pyml_media::{Result, error};

use crate::runtime::{BOUND_MODULE, Class};

static CLASSES: Mutex<BTreeMap<String, Arc<dyn Class>>> = Mutex::new(BTreeMap::new());

/// Lets hosts find a class for as long as it lives.
pub(super) struct Registration {
    pub(super) module: String,
    pub(super) class: Arc<dyn Class>,
}

impl Registration {
    pub(super) fn new(class: Arc<dyn Class>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let module = format!("{BOUND_MODULE}{}", COUNT.fetch_add(1, Ordering::Relaxed));
        CLASSES.lock().insert(module.clone(), class.clone());
        Self { module, class }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        CLASSES.lock().remove(&self.module);
    }
}

/// For the runtime, whose library is the one that has the table.
pub fn find(module: &str) -> Result<Arc<dyn Class>> {
    CLASSES.lock().get(module).cloned().ok_or_else(|| error!(Load, "nothing is bound as {module}"))
}
