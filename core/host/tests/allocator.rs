//! An application with an allocator of its own, which the runtime library cannot share.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Arc;

use pyml_catalogue::{Role, Value};
use pyml_host::runtime::Message;
use pyml_host::{Bus, Host, Setting};
use pyml_media::Error;

/// Puts a header before each block, so that `free` would refuse its addresses.
struct WithHeader;

fn padded(layout: Layout) -> (Layout, usize) {
    Layout::new::<u128>().extend(layout).unwrap()
}

// SAFETY: each block is the end of one of the system's, which is freed with it.
unsafe impl GlobalAlloc for WithHeader {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (whole, offset) = padded(layout);
        // SAFETY: the layout is not empty.
        unsafe { System.alloc(whole) }.wrapping_add(offset)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (whole, offset) = padded(layout);
        // SAFETY: this undoes `alloc`.
        unsafe { System.dealloc(block.sub(offset), whole) }
    }
}

#[global_allocator]
static ALLOCATOR: WithHeader = WithHeader;

struct Silent;

impl Bus for Silent {
    fn post(&self, _: Message) {}

    fn warn(&self, _: &Error) {}

    fn fail(&self, _: &Error) {}
}

#[test]
fn it_is_refused_before_the_library_is_opened() {
    let host = Host::new(Role::Transform, None, Arc::new(Silent));
    host.set_setting(Setting::Module, &Value::Str("anything".into())).unwrap();
    let message = host.check().unwrap_err().to_string();
    assert!(message.contains("a global allocator of its own"), "{message}");
}
