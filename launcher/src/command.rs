//! A program to run, with the variables that the launcher sets for it.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::{env, process};

use pyml_companions::alerts::{ADDRESS_PROPERTIES, without_secrets};
use pyml_companions::without_passwords;

use crate::failure::{Failure, refuse};
use crate::words::quote;

/// The user's variables that decide which classes there are, and which Python runs them.
const REPEATED: [&str; 4] = ["PYML_PATH", "PYML_PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX"];

const PASSWORD_PROPERTIES: [&str; 3] = ["user-pw", "proxy-pw", "passphrase"];

pub(crate) struct Command {
    variables: Vec<(&'static str, OsString)>,
    program: OsString,
    arguments: Vec<OsString>,
}

impl Command {
    pub(crate) fn new(program: impl Into<OsString>, arguments: Vec<OsString>) -> Self {
        let variables = REPEATED.into_iter().filter_map(|name| Some((name, variable(name)?)));
        Self { variables: variables.collect(), program: program.into(), arguments }
    }

    pub(crate) fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, value.into()));
    }

    /// Puts `folders` ahead of the search path in the variable `name`, each folder once.
    pub(crate) fn prepend(
        &mut self,
        name: &'static str,
        folders: impl IntoIterator<Item = PathBuf>,
    ) -> Result<(), Failure> {
        let inherited = variable(name);
        let mut path = Vec::new();
        for folder in folders.into_iter().chain(inherited.iter().flat_map(env::split_paths)) {
            if folder.as_os_str().as_encoded_bytes().contains(&b':') {
                refuse!("{} cannot be put on {name}, since it has a colon", folder.display());
            }
            if !path.contains(&folder) {
                path.push(folder);
            }
        }
        self.set(name, env::join_paths(path).expect("no folder has a separator"));
        Ok(())
    }

    /// A line for a POSIX shell that does the same.
    pub(crate) fn to_shell(&self) -> Vec<u8> {
        self.spell(&self.arguments)
    }

    /// The same for a log, where a webhook's token or a broker's password must not go.
    pub(crate) fn announcement(&self) -> Vec<u8> {
        let mut awaits_address = false;
        let hide = |argument: &OsString| {
            let text = argument.to_string_lossy();
            let (name, value) = text.split_once('=').unwrap_or((&text, ""));
            let property = name.trim().replace('_', "-");
            let is_named = ADDRESS_PROPERTIES.contains(&&*property);
            if PASSWORD_PROPERTIES.contains(&&*property) && !value.is_empty() {
                return format!("{name}=***").into();
            }
            // The `=` and the value may be arguments of their own.
            let is_assigned = is_named || (awaits_address && name.is_empty());
            let is_address =
                std::mem::replace(&mut awaits_address, is_assigned && value.is_empty());
            match (is_assigned, is_address) {
                (true, _) if !value.is_empty() => {
                    format!("{name}={}", without_secrets(value.trim_matches('"'))).into()
                }
                (false, true) => without_secrets(text.trim_matches('"')).into(),
                _ if text.contains("://") => without_passwords(&text).into(),
                _ => argument.clone(),
            }
        };
        self.spell(&self.arguments.iter().map(hide).collect::<Vec<_>>())
    }

    fn spell(&self, arguments: &[OsString]) -> Vec<u8> {
        let variables = self
            .variables
            .iter()
            .map(|(name, value)| [name.as_bytes(), b"=", &quote(value)].concat());
        let words = [&self.program].into_iter().chain(arguments).map(|word| quote(word));
        variables.chain(words).collect::<Vec<_>>().join(&b' ')
    }

    /// So signals reach the program, and the exit status is its own. Returns only on failure.
    pub(crate) fn replace_this_process(self) -> Failure {
        let mut process = process::Command::from(self);
        let cause = process.exec();
        format!("cannot run {}: {cause}", process.get_program().display()).into()
    }
}

impl From<Command> for process::Command {
    fn from(command: Command) -> Self {
        let mut process = Self::new(command.program);
        process.args(command.arguments).envs(command.variables);
        process
    }
}

/// A variable's value, unless that is empty.
pub(crate) fn variable(name: impl AsRef<OsStr>) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
