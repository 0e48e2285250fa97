//! The last pass for g2g's own runner, which has only the generic hosts. Those
//! take RGBA unless told otherwise, and learn nothing from a class.

mod formats;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use g2g_core::CapsSet;
use pyml_catalogue::{self, BACKEND_VARIABLES, Catalogue, Convention, Entry, Role};
use pyml_host::Setting;
use pyml_media::caps::{RAW_VIDEO, Structure};

use super::pipeline::{Element, Pipeline, Position, displaced, generic_host};
use super::rules::links::Direction;
use super::rules::{classes, cuda, filters};
use super::runner::Runner;
use crate::command::Command;
use crate::failure::{Failure, refuse, say};

const DEFAULT_FORMAT: &str = "RGBA";

pub(super) fn command(
    mut pipeline: Pipeline,
    runner: &Runner,
    flags: Vec<OsString>,
    catalogue: &Catalogue,
) -> Result<Command, Failure> {
    if flags.iter().any(|flag| flag == "--check") {
        refuse!("{} has no --check, and would run the line", runner.program.display());
    }
    for place in formats::open_filters(&pipeline) {
        let format = preferred(formats::agreed(&pipeline, place));
        formats::set(&mut pipeline[place], &[&format]);
    }
    let hosts = pipeline.places().into_iter().filter(|place| pipeline[*place].role().is_some());
    let hosts =
        hosts.map(|at| Ok((at, host(&pipeline, at)?))).collect::<Result<Vec<_>, Failure>>()?;
    let mut folders = Vec::new();
    for (place, mut host) in hosts {
        folders.extend(import_by_name(&mut host));
        pipeline[place] = host;
    }

    let mut command = runner.command(flags, &pipeline);
    let packages = pyml_catalogue::site_packages(&crate::installed::interpreter());
    command.prepend("PYTHONPATH", [folders, catalogue.folders.clone(), packages].concat())?;
    for name in BACKEND_VARIABLES {
        command.set(name, "g2g");
    }
    Ok(command)
}

/// The generic host for the element at `place`. What the user gave comes last, and wins.
fn host(pipeline: &Pipeline, place: Position) -> Result<Element, Failure> {
    let element = &pipeline[place];
    let role = match element.role().expect("it hosts a class") {
        Role::Transform if pipeline.reach(place, Direction::Upstream, |_| false).len() > 1 => {
            Role::Aggregator
        }
        role => role,
    };
    let mut host = Element::new(generic_host(role));
    if let Some(entry) = &element.entry {
        describe(&mut host, entry)?;
    }
    let takes_cuda = element.contract().is_some_and(|contract| contract.takes_cuda());
    let is_on_device = takes_cuda && cuda::on_device(pipeline).contains(&place);
    if is_on_device {
        host.set("cuda-frames", "true");
    }
    let filter = upstream_filter(pipeline, place);
    let filtered = filter.as_ref().and_then(|filter| filter.alternatives("format"));
    let format = match (element.setting(Setting::Format), filtered.as_deref()) {
        (Some(format), _) => format.into(),
        _ if is_on_device => cuda::DECODED_FORMAT.into(),
        (None, Some(&[format])) => format.into(),
        _ => preferred(formats::agreed(pipeline, place)),
    };
    let has_caps = host.get("input-caps").or(element.setting(Setting::InputCaps)).is_some();
    match role {
        _ if has_caps || format == DEFAULT_FORMAT => {}
        Role::Transform | Role::Source => host.set("format", format),
        Role::Sink | Role::Aggregator => {
            let caps = input_caps(filter, &format);
            if !is_whole(&caps) {
                say(&format!(
                    "{} takes {format} only with a fixed size and rate; if it refuses the line, \
                     put a filter with width, height and framerate ahead of it",
                    host.factory
                ));
            }
            if role == Role::Sink || is_whole(&caps) {
                host.set("input-caps", caps.to_string());
            }
        }
    }
    carry_over(element, &mut host, role)?;
    Ok(host)
}

fn describe(host: &mut Element, entry: &Entry) -> Result<(), Failure> {
    let class = &entry.description.class;
    if class.convention != Convention::G2g {
        say(&format!(
            "{} has no g2g_* hooks, so only pyml-g2g can call it; unset G2G_LAUNCH and G2G_DIR",
            entry.name
        ));
    }
    host.set("module", &entry.module);
    host.set("class", &class.name);
    for (property, text) in [("input-caps", &class.input_caps), ("output-caps", &class.output_caps)]
    {
        let caps = text.as_deref().map(filters::simplified).transpose()?;
        // Open video caps, which the host would refuse, reach it as a format.
        if let Some(caps) = caps.filter(|caps| caps.name != RAW_VIDEO || is_whole(caps)) {
            host.set(property, caps.to_string());
        }
    }
    Ok(())
}

fn carry_over(element: &Element, host: &mut Element, role: Role) -> Result<(), Failure> {
    let has_format = matches!(role, Role::Transform | Role::Source);
    for (name, value) in &element.properties {
        let setting = Setting::of(role, false).find(|setting| {
            *name == displaced(*setting) || *name == setting.name_beside(element.declared())
        });
        match setting {
            Some(Setting::Format) if !has_format => {}
            Some(setting @ (Setting::InputCaps | Setting::OutputCaps)) => {
                host.set(&setting.spec().name(), filters::simplified(value)?.to_string());
            }
            Some(setting) => host.set(&setting.spec().name(), value),
            None if name.starts_with(classes::PREFIX) => {
                refuse!("only pyml-g2g can tell {name} from the element's own property")
            }
            None => host.set(name, value),
        }
    }
    Ok(())
}

fn preferred(agreed: Option<Vec<String>>) -> String {
    let others = agreed.filter(|formats| !formats.iter().any(|format| format == DEFAULT_FORMAT));
    others.and_then(|formats| formats.into_iter().next()).unwrap_or_else(|| DEFAULT_FORMAT.into())
}

/// The nearest filter that the frames have passed in their present format.
fn upstream_filter(pipeline: &Pipeline, place: Position) -> Option<Structure> {
    let upstream = pipeline.reach(place, Direction::Upstream, formats::keeps_format);
    upstream.into_iter().find_map(|at| pipeline[at].filtered_video())
}

/// Caps of this format, with the filter's size and rate if it gives them all.
fn input_caps(filter: Option<Structure>, format: &str) -> Structure {
    let open = || Structure { name: RAW_VIDEO.into(), features: None, fields: Vec::new() };
    let mut caps = filter.filter(is_whole).unwrap_or_else(open);
    caps.set("format", format);
    caps
}

fn is_whole(caps: &Structure) -> bool {
    CapsSet::from_gst_string(&caps.to_string()).is_some_and(|set| set.fixate().is_some())
}

/// Names a module that is given as a file, and returns the folder in which that name resolves.
fn import_by_name(host: &mut Element) -> Option<PathBuf> {
    let file = host.get("module").filter(|module| module.ends_with(".py"))?;
    let file = std::path::absolute(file).ok()?;
    host.set("module", file.file_stem()?.to_str()?);
    file.parent().map(Path::to_path_buf)
}
