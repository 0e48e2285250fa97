//! Notices that a class's file has changed, and imports it again.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use pyml_catalogue::stamp::Stamps;
use pyml_media::{Error, Result, error};

use super::Host;
use crate::Contract;

#[derive(Default)]
pub(super) struct Edits {
    /// Held during the import, so that a frame which follows an edit waits for it.
    file: Mutex<Stamps>,
    /// Counts the imports that succeeded.
    edition: AtomicU64,
}

impl Host {
    pub(super) fn watch_edits(&self) -> Result<()> {
        let class = self.class()?;
        let file = class.import_spec().file.as_ref().ok_or_else(|| {
            error!(Property, "{} has no file for \"reload\" to watch", class.spec().name)
        })?;
        // An edit between two runs is still to be noticed.
        self.edits.file.lock().add(file);
        Ok(())
    }

    /// Takes in any edit. The number changes whenever the class has been replaced.
    pub(crate) fn edition(&self, contract: &Contract) -> u64 {
        let mut stamps = self.edits.file.lock();
        if !stamps.are_current()
            && let Err(cause) = self.import_again(&mut stamps, contract)
        {
            self.reject_edit(&cause);
        }
        self.edits.edition.load(Ordering::Relaxed)
    }

    pub(crate) fn reject_edit(&self, cause: &Error) {
        self.bus.warn(&cause.after("the old class runs on"));
    }

    fn import_again(&self, stamps: &mut Stamps, contract: &Contract) -> Result<()> {
        let old = self.class()?;
        // An editor may move the old file away before it writes the new one.
        let Some(file) = old.import_spec().file.as_ref().filter(|file| file.exists()) else {
            return Ok(());
        };
        *stamps = Stamps::default();
        stamps.add(file);
        let new = old.reload()?;
        if self.contract_for(new.spec())? != self.contract_for(old.spec())? {
            return Err(error!(
                Load,
                "the edit changes the name, caps or kind of {}, which takes a restart",
                contract.class
            ));
        }
        self.check_plan(&*new, contract)?;
        let replaced = self.config.lock().class.replace(Ok(new));
        drop(replaced);
        crate::log!(self.bus, Debug, "imported {} again after an edit", contract.class);
        self.edits.edition.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}
