//! Registers GObject types at run time.

use std::ffi::{CString, c_void};

use gst::glib;
use gst::glib::gobject_ffi::{self as gobject, GObjectClass};
use gst::glib::translate::*;
use parking_lot::Mutex;

type ClassInit = Box<dyn FnOnce(*mut GObjectClass)>;

/// A type name that is free, from the letters of `wish` that GType allows.
pub(crate) fn free_name(wish: &str) -> CString {
    let mut name = wish.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_+".contains(c), "-");
    while glib::Type::from_name(&name).is_some() {
        name.push('+');
    }
    CString::new(name).expect("it has no NUL")
}

/// Keeps two threads from claiming one name.
pub(crate) static NAMING: Mutex<()> = Mutex::new(());

/// Registers a subtype with no fields of its own. `init` runs when its class is first needed.
pub(crate) fn derive_type(
    parent: glib::Type,
    name: &str,
    init: impl FnOnce(*mut GObjectClass) + Send + 'static,
) -> glib::Type {
    unsafe extern "C" fn class_init(class: *mut c_void, init: *mut c_void) {
        // SAFETY: this is the box made below, and a static type's class is initialised once.
        unsafe { Box::from_raw(init.cast::<ClassInit>())(class.cast()) }
    }
    let _naming = NAMING.lock();
    // SAFETY: both structures are plain data, for which zeros mean "none". The sizes are the parent's.
    unsafe {
        let mut sizes: gobject::GTypeQuery = std::mem::zeroed();
        gobject::g_type_query(parent.into_glib(), &mut sizes);
        let info = gobject::GTypeInfo {
            class_size: sizes.class_size as u16,
            class_init: Some(class_init),
            class_data: Box::into_raw(Box::new(Box::new(init) as ClassInit)).cast(),
            instance_size: sizes.instance_size as u16,
            ..std::mem::zeroed()
        };
        from_glib(gobject::g_type_register_static(
            parent.into_glib(),
            free_name(name).as_ptr(),
            &info,
            0,
        ))
    }
}
