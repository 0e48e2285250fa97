//! The g2g backend. A line is parsed as gst-launch spells it, passed through
//! [`RULES`], and written as g2g spells it.

mod classes;
pub(crate) mod companions;
mod cuda;
mod enums;
mod files;
mod filters;
mod formats;
#[cfg(test)]
mod fuzz;
mod implied;
mod line;
mod links;
mod metadata;
mod names;
mod parse;
mod queues;
mod runner;
mod spell;
mod stock;

use std::ffi::OsString;

use self::line::Line;
pub(crate) use self::runner::Runner;
use crate::arguments::Word;
use crate::command::Command;
use crate::failure::{Failure, refuse};

type Rule = fn(&mut Line) -> Result<(), Failure>;

/// Each mends one difference between the spellings.
const RULES: [Rule; 14] = [
    implied::drop_properties,
    companions::replace,
    classes::spell_properties,
    queues::check_properties,
    enums::spell_by_name,
    enums::spell_pixel_formats,
    links::order_demuxer_branches,
    cuda::keep_decoded_frames,
    files::declare_content,
    filters::simplify,
    formats::pin,
    links::refuse_loose_ends,
    metadata::warn_of_losses,
    links::separate_false_files,
];

pub(crate) fn command(words: Vec<Word>) -> Result<Command, Failure> {
    let (flags, pipeline) = partition(words)?;
    let catalogue = crate::catalogue();
    let runner = Runner::find()?;

    let mut line = parse::parse(&pipeline, &catalogue)?;
    names::check_elements(&line, &catalogue, &runner)?;
    RULES.iter().try_for_each(|rule| rule(&mut line))?;
    if runner.is_stock {
        return stock::command(line, &runner, flags, &catalogue);
    }
    formats::widen(&mut line)?;
    Ok(runner.command(flags, &line))
}

/// The flags, which a runner takes only ahead of the pipeline, and the pipeline's words.
fn partition(words: Vec<Word>) -> Result<(Vec<OsString>, Vec<String>), Failure> {
    let (mut flags, mut pipeline) = (Vec::<OsString>::new(), Vec::new());
    for word in words {
        match (word, flags.last_mut()) {
            // A runner passes over gst-launch's flags, but would take their values for elements.
            (Word::FlagValue(value), Some(flag)) if flag != "--trace" => {
                flag.extend(["=".into(), value]);
            }
            (Word::Flag(text) | Word::FlagValue(text), _) => flags.push(text),
            (Word::Pipeline(text), _) => match text.into_string() {
                Ok(text) => pipeline.push(text),
                Err(text) => refuse!("g2g takes only UTF-8 text, which {text:?} is not"),
            },
        }
    }
    Ok((flags, pipeline))
}
