//! A box's mask in a record: an 8-bit grey PNG file, in base64.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use png::{BitDepth, ColorType};
use pyml_media::limits::{MASK_BYTES, MASK_CELLS};
use pyml_media::{Mask, Size};

/// `None` for a mask with no cells.
pub(super) fn write(mask: &Mask) -> Option<String> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, mask.size.width, mask.size.height);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header().and_then(|mut it| it.write_image_data(&mask.coverage)).ok()?;
    Some(BASE64_STANDARD.encode(file))
}

/// `total` counts the cells of the record's masks.
pub(super) fn read(text: &str, total: &mut usize) -> Result<Mask, String> {
    let refusal = |cause: &dyn std::fmt::Display| {
        format!("a mask is an 8-bit grey PNG file in base64: {cause}")
    };
    let file = BASE64_STANDARD.decode(text).map_err(|cause| refusal(&cause))?;
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(|cause| refusal(&cause))?;
    if reader.output_color_type() != (ColorType::Grayscale, BitDepth::Eight) {
        return Err(refusal(&"this one has colour, transparency or more bits"));
    }
    let (width, height) = reader.info().size();
    let cells = width as usize * height as usize;
    MASK_CELLS.check(cells)?;
    MASK_BYTES.add(total, cells)?;
    let mut coverage = vec![0; cells];
    reader.next_frame(&mut coverage).map_err(|cause| refusal(&cause))?;
    Ok(Mask { size: Size { width, height }, coverage })
}
