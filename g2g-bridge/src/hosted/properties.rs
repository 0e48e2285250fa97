//! Routes each property to its owner: the class, the host or the bridge.

use std::sync::Arc;

use g2g_core::runtime::current_parse_id;
use g2g_core::{Caps, PropError, PropValue, g2g_error};
use pyml_catalogue::{Kind, Value};
use pyml_host::Setting;
use pyml_media::Result;

use super::property_specs::{self, Extra, Owner};
use super::{FACTORY_PROPERTY, Hosted, message};
use crate::survey;

impl Hosted {
    /// The parser trims text and knows few spellings, so it is shown no
    /// declarations, and the core checks each value as it was written.
    pub(crate) fn specs(&self) -> &'static [g2g_core::PropertySpec] {
        if current_parse_id() == 0 {
            self.element_class.properties()
        } else {
            &[property_specs::ANY]
        }
    }

    /// `None` while that depends on a class that is not loaded.
    fn owner<'a>(&self, name: &'a str) -> Option<Owner<'a>> {
        let is_loaded = self.setup.lock().waiting.is_none();
        let declares = || match is_loaded {
            true => {
                self.host.properties().is_ok_and(|all| all.iter().any(|one| one.is_called(name)))
            }
            false => true,
        };
        let entry = self.element_class.entry.as_deref();
        let owner =
            Owner::of(name, self.element_class.role, entry, || !self.presumes && declares());
        (is_loaded || !matches!(owner, Owner::Class(_))).then_some(owner)
    }

    pub(crate) fn set(&self, name: &str, value: Value) -> Result<()> {
        let owner = self.owner(name);
        match owner {
            Some(Owner::Class(name)) => self.host.set_property(name, &value)?,
            Some(Owner::Host(setting)) => self.host.set_setting(setting, &value)?,
            Some(Owner::Bridge(extra)) => {
                self.setup.lock().extras.insert(extra, extra.spec().check(&value)?);
            }
            None => self.setup.lock().waiting.get_or_insert_default().push((name.into(), value)),
        }
        let mut setup = self.setup.lock();
        if !setup.is_running {
            setup.constraints = None;
            if matches!(owner, Some(Owner::Host(Setting::Module | Setting::Class))) {
                setup.waiting.get_or_insert_default();
            }
        }
        Ok(())
    }

    pub(crate) fn set_caps(&self, setting: Setting, caps: Caps) -> Result<()> {
        let text = Value::Str(caps.to_gst_string());
        self.setup.lock().exact.insert(0, caps);
        self.set(&setting.spec().name(), text)
    }

    /// A bad value changes nothing. g2g's error has no text, so the reason is logged.
    pub(crate) fn set_property(&self, name: &str, value: PropValue) -> Result<(), PropError> {
        self.set(name, property_specs::from_g2g(value)).map_err(|cause| {
            g2g_error!(self.bus.identity(), "{cause}");
            match self.owner(name) {
                Some(Owner::Class(name)) => match self.class_property(name) {
                    Some(property) if property.writable => PropError::Value,
                    Some(_) => PropError::ReadOnly,
                    None => PropError::Unknown,
                },
                _ => PropError::Value,
            }
        })
    }

    fn class_property(&self, name: &str) -> Option<pyml_catalogue::PropertySpec> {
        self.host.properties().ok()?.iter().find(|property| property.is_called(name)).cloned()
    }

    pub(crate) fn get_property(self: &Arc<Self>, name: &str) -> Option<PropValue> {
        if name == survey::PROPERTY {
            survey::offer(self);
            return None;
        }
        if name == FACTORY_PROPERTY {
            return Some(PropValue::Str(self.element_class.name.into()));
        }
        let plain = |value| property_specs::to_g2g(value, &Kind::Str);
        match self.owner(name) {
            Some(Owner::Class(name)) => Some(property_specs::to_g2g(
                self.host.property(name).ok()?,
                &self.class_property(name)?.kind,
            )),
            Some(Owner::Host(Setting::HookStats)) => {
                Some(PropValue::Str(message::fields(self.host.stats().report()).to_string()))
            }
            Some(Owner::Host(setting)) => {
                Some(property_specs::to_g2g(self.host.setting(setting), &setting.spec().kind))
            }
            Some(Owner::Bridge(extra)) => Some(plain(self.extra(extra))),
            None => {
                let setup = self.setup.lock();
                let (_, value) =
                    setup.waiting.iter().flatten().rfind(|(given, _)| given == name)?;
                Some(plain(value.clone()))
            }
        }
    }

    pub(crate) fn extra(&self, extra: Extra) -> Value {
        self.setup.lock().extras.get(&extra).unwrap_or(&extra.spec().default).clone()
    }

    /// Imports the class, and gives it the properties that waited for it.
    pub(super) fn load(&self) -> Result<()> {
        self.host.class_spec()?;
        let waiting = self.setup.lock().waiting.take();
        waiting.into_iter().flatten().try_for_each(|(name, value)| self.set(&name, value))
    }
}
