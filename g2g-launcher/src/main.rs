//! `pyml-g2g`: runs a pipeline on glass2glass, with Python classes among its elements.

mod advice;
mod arguments;
mod camera;
mod compat;
mod errors;
mod gaps;
mod interrupt;
mod names;
mod run;
mod stats;

use std::process::ExitCode;

use g2g_core::Graph;
use g2g_core::runtime::{GraphNode, Registry, parse_launch};
use pyml_launch::{respell_for_g2g, without_passwords};

use crate::arguments::{Command, USAGE};

fn main() -> ExitCode {
    g2g_core::log::init_from_env();
    g2g_core::log::set_sink(Box::new(compat::logged_secrets::RedactingSink));
    pyml_g2g_bridge::set_clip_parser(|line| build(&respell_for_g2g(line, &Default::default())?));
    pyml_g2g_bridge::set_camera_support(camera::SUPPORT);
    #[cfg(feature = "desktop")]
    compat::ffmpeg_log::show_only_errors();
    let command = match Command::parse(std::env::args_os().skip(1)) {
        Ok(command) => command,
        Err(mistake) => {
            eprintln!("pyml-g2g: {mistake}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let ends_stream = matches!(&command, Command::Run(_, options) if options.eos_on_shutdown);
    match execute(command) {
        // Ctrl-C, and a stream that was ended for a signal, are successes, as on GStreamer.
        Ok(()) if interrupt::received() == Some(libc::SIGTERM) && !ends_stream => {
            ExitCode::from(128 + libc::SIGTERM as u8)
        }
        Ok(()) => ExitCode::SUCCESS,
        Err(reason) => {
            eprintln!("pyml-g2g: {}", without_passwords(&reason));
            ExitCode::FAILURE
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
            names::remember(&graph);
            run::run(graph, &options)?;
        }
    }
    Ok(())
}

fn registry() -> Registry {
    let mut registry = g2g_plugins::registry::default_registry();
    pyml_g2g_bridge::register(&mut registry);
    registry
}

fn build(pipeline: &str) -> Result<Graph<GraphNode>, String> {
    pyml_media::limits::check_pipeline([pipeline.as_bytes()])?;
    let registry = registry();
    let graph = parse_launch(&registry, pipeline)
        .map_err(|error| advice::explain(&registry, pipeline, &error))
        .and_then(|mut graph| {
            let completed = pyml_g2g_bridge::complete_graph(&mut graph, &registry);
            completed.map(|()| graph).map_err(|error| error.to_string())
        });
    run::hosted_failure().map_or(graph, Err)
}
