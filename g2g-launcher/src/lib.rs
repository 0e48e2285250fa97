//! glass2glass with its plugins, and Python classes among its elements: the program `pyml-g2g`,
//! and the backend of `pyml.Pipeline`.

mod advice;
mod application;
mod arguments;
mod build;
mod camera;
mod compat;
mod errors;
mod gaps;
mod interrupt;
mod names;
mod progress;
mod run;
mod run_log;

use pyml_companions::without_passwords;

use crate::arguments::{Command, USAGE};
use crate::build::{build, registry};

/// The whole of `pyml-g2g`. Returns its exit status.
#[unsafe(no_mangle)]
extern "C" fn pyml_g2g_main() -> u8 {
    build::set_up();
    let command = match Command::parse(std::env::args_os().skip(1)) {
        Ok(command) => command,
        Err(mistake) => {
            eprintln!("pyml-g2g: {mistake}\n{USAGE}");
            return 2;
        }
    };
    let ends_stream = matches!(&command, Command::Run(_, options) if options.eos_on_shutdown);
    match execute(command) {
        // Ctrl-C, and a stream that was ended for a signal, are successes, as on GStreamer.
        Ok(()) if run::signals::received() == Some(libc::SIGTERM) && !ends_stream => {
            128 + libc::SIGTERM as u8
        }
        Ok(()) => 0,
        Err(reason) => {
            eprintln!("pyml-g2g: {}", without_passwords(&reason));
            1
        }
    }
}

fn execute(command: Command) -> Result<(), String> {
    match command {
        Command::Help => println!("{USAGE}"),
        Command::Inspect(arguments) => g2g_plugins::inspect_cli::run(registry(), arguments),
        Command::InspectClass { element, module, class } => {
            let page =
                pyml_g2g_bridge::inspect_class(&registry(), &element, &module, class.as_deref());
            print!(
                "{}",
                page.map_err(|error| pyml_g2g_bridge::Failure { element, error }.to_string())?
            );
        }
        Command::Docgen(file) => g2g_plugins::docgen::run(&registry(), file),
        Command::Mcp => g2g_plugins::mcp::McpServer::with_registry(registry()).serve_stdio(),
        Command::Check(pipeline) => drop(pyml_g2g_bridge::without_python(|| build(&pipeline))?),
        Command::Run(pipeline, options) => {
            run::prepare_process();
            let graph = build(&pipeline)?;
            run_log::RunLog::new(&graph, None).use_everywhere();
            run::run(graph, &options)?;
        }
    }
    Ok(())
}
