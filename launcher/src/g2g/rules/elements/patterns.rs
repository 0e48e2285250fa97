//! The plain colours of `videotestsrc`, of which g2g has only black.

use crate::failure::Failure;
use crate::g2g::pipeline::{Element, Pipeline};

const WHITE: u32 = 0xffff_ffff;

pub(crate) fn paint_plain_colors(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place @ (chain, index) in pipeline.places().into_iter().rev() {
        let is_last = index + 1 == pipeline.chains[chain].len();
        let source = &mut pipeline[place];
        let color = match source.get("pattern") {
            _ if source.factory != "videotestsrc" || is_last => continue,
            Some("white") => WHITE.to_string(),
            Some("red") => 0xffff_0000_u32.to_string(),
            Some("green") => 0xff00_ff00_u32.to_string(),
            Some("blue") => 0xff00_00ff_u32.to_string(),
            Some("solid-color") => source.take("foreground-color").unwrap_or(WHITE.to_string()),
            _ => continue,
        };
        source.set("pattern", "black");
        let mut painter = Element::new("solidcolor");
        painter.set("color", color);
        pipeline.insert_after(place, painter);
    }
    Ok(())
}
