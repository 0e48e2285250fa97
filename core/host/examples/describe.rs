//! Imports a module's class through the runtime library, and prints what it declares.
//! The program must be built with that library, and lie one folder below it.

use std::process::ExitCode;
use std::sync::Arc;

use pyml_catalogue::{Role, Value};
use pyml_host::runtime::Message;
use pyml_host::{Bus, Host, Setting};
use pyml_media::Error;

struct Stderr;

impl Bus for Stderr {
    fn post(&self, message: Message) {
        eprintln!("{message:?}");
    }

    fn warn(&self, cause: &Error) {
        eprintln!("{cause}");
    }

    fn fail(&self, cause: &Error) {
        eprintln!("{cause}");
    }
}

fn main() -> ExitCode {
    let host = Host::new(Role::Transform, None, Arc::new(Stderr));
    let module = std::env::args().nth(1).map_or(Value::None, Value::Str);
    match host.set_setting(Setting::Module, &module).and_then(|()| host.class_spec()) {
        Ok(class) => println!("{class:#?}"),
        Err(cause) => host.fail(&cause),
    }
    ExitCode::from(u8::from(host.failure().is_some()))
}
