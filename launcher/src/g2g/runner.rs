//! The program that runs a g2g pipeline.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use pyml_catalogue::{installation, locate};

use super::pipeline::Pipeline;
use super::spell;
use crate::command::{Command, variable};
use crate::failure::Failure;

const OURS: &str = "pyml-g2g";
const STOCK: &str = "g2g-launch-py";
const THREADS: &str = "--threads";

const BUILD_ONE: &str = "To build one, run in a glass2glass checkout: \
    cargo build --release -p g2g-python --features launch --bin g2g-launch-py";

pub(crate) struct Runner {
    pub(crate) program: PathBuf,
    /// Whether it is g2g's own, which knows no named elements.
    pub(super) is_stock: bool,
}

impl Runner {
    pub(crate) fn find() -> Result<Self, Failure> {
        let in_checkout = |folder| Path::new(&folder).join("target/release").join(STOCK);
        let chosen = variable("G2G_LAUNCH")
            .map(|program| ("G2G_LAUNCH", program.into()))
            .or_else(|| Some(("G2G_DIR", in_checkout(variable("G2G_DIR")?))));
        let usual = [installation::package().join("bin").join(OURS), OURS.into(), STOCK.into()];
        let program = match chosen {
            Some((origin, file)) => runnable(&file).ok_or_else(|| {
                format!("{origin} leads to {}, which is not a program. {BUILD_ONE}", file.display())
            })?,
            None => usual.iter().find_map(|program| runnable(program)).ok_or_else(why_missing)?,
        };
        let is_ours = program.canonicalize().is_ok_and(|real| real.ends_with(OURS));
        Ok(Self { is_stock: !is_ours && !program.ends_with(OURS), program })
    }

    /// Whether it has an element of this name. True if the runner does not answer.
    pub(super) fn knows(&self, element: &str) -> bool {
        let mut inspect = process::Command::new(&self.program);
        inspect.args(["--inspect", element]).stdin(Stdio::null());
        inspect.output().map_or(true, |answer| answer.status.success())
    }

    pub(super) fn command(&self, mut flags: Vec<OsString>, pipeline: &Pipeline) -> Command {
        flags.retain(|flag| flag != THREADS);
        flags.insert(0, THREADS.into());
        flags.extend(spell::words(pipeline).into_iter().map(OsString::from));
        Command::new(&self.program, flags)
    }
}

fn why_missing() -> String {
    if let Some(why) = installation::why_without_g2g() {
        return format!("{why}; install pyml again with it, or set G2G_LAUNCH to a runner");
    }
    format!(
        "neither {OURS} nor {STOCK} is installed or on PATH; \
         set G2G_LAUNCH to a runner. {BUILD_ONE}"
    )
}

fn runnable(program: &Path) -> Option<PathBuf> {
    locate(program.as_os_str())
        .filter(|file| file.metadata().is_ok_and(|about| about.permissions().mode() & 0o111 != 0))
}
