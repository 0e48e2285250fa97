//! The g2g backend. A pipeline is parsed as gst-launch spells it, passed through
//! [`RULES`], and written as g2g spells it.

#[cfg(test)]
mod fuzz;
mod names;
mod parse;
mod pipeline;
pub(crate) mod rules;
mod runner;
mod spell;
mod stock;

use std::ffi::OsString;

use pyml_catalogue::Catalogue;
use pyml_host::line::Line;

use self::rules::RULES;
pub(crate) use self::runner::Runner;
use crate::arguments::Word;
use crate::command::Command;
use crate::failure::{Failure, refuse, say};

pub(crate) fn command(words: Vec<Word>) -> Result<Command, Failure> {
    let (flags, description) = partition(words)?;
    let catalogue = crate::installed::catalogue();
    let runner = Runner::find()?;

    let mut pipeline = parse::parse(&description, &catalogue)?;
    names::check_elements(&pipeline, &catalogue, &runner)?;
    if runner.is_stock {
        rules::companions::rename_for_stock_runner(&mut pipeline)?;
    }
    RULES.iter().try_for_each(|rule| rule(&mut pipeline))?;
    pipeline.omissions.iter().for_each(|omission| say(omission));
    if runner.is_stock {
        return stock::command(pipeline, &runner, flags, &catalogue);
    }
    Ok(runner.command(flags, &pipeline))
}

/// A pipeline in gst-launch spelling, as text for g2g's parser, or why g2g cannot run it.
/// `catalogue` has the named elements that it may use. Properties that only tune an element
/// that lacks them on g2g are left out, with no warning.
///
/// ```
/// let line = "videotestsrc num_buffers = 1 ! fakesink sync=false";
/// let respelt = pyml_launch::respell_for_g2g(line, &Default::default());
/// assert_eq!(respelt.unwrap(), "videotestsrc num-buffers=1 ! fakesink");
/// ```
pub fn respell_for_g2g(line: &str, catalogue: &Catalogue) -> Result<String, String> {
    Ok(respell_line_for_g2g(Line::from_text(line)?, catalogue)?.0)
}

/// The same for a pipeline that has been parsed. Also returns a warning for each thing left out.
pub fn respell_line_for_g2g(
    line: Line,
    catalogue: &Catalogue,
) -> Result<(String, Vec<String>), String> {
    let respell = || -> Result<_, Failure> {
        let mut pipeline = parse::convert(line, catalogue)?;
        RULES.iter().try_for_each(|rule| rule(&mut pipeline))?;
        Ok((spell::words(&pipeline).join(" "), pipeline.omissions))
    };
    respell().map_err(|failure| failure.message)
}

/// The flags, which a runner takes only ahead of the pipeline, and the pipeline's words.
fn partition(words: Vec<Word>) -> Result<(Vec<OsString>, Vec<String>), Failure> {
    let (mut flags, mut description) = (Vec::<OsString>::new(), Vec::new());
    for word in words {
        match (word, flags.last_mut()) {
            // A runner ignores gst-launch's flags, but would take their values for elements.
            (Word::FlagValue(value), Some(flag)) if flag != "--trace" => {
                flag.extend(["=".into(), value]);
            }
            // A runner would ignore short flags that are joined, as in `-ev`.
            (Word::Flag(flag), _)
                if flag.as_encoded_bytes()[1..].iter().all(u8::is_ascii_lowercase) =>
            {
                flags.extend(
                    flag.to_string_lossy().chars().skip(1).map(|it| format!("-{it}").into()),
                );
            }
            (Word::Flag(text) | Word::FlagValue(text), _) => flags.push(text),
            (Word::Pipeline(text), _) => match text.into_string() {
                Ok(text) => description.push(text),
                Err(text) => refuse!("g2g takes only UTF-8 text, which {text:?} is not"),
            },
        }
    }
    Ok((flags, description))
}
