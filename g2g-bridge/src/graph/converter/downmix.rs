//! How much of each surround channel goes into stereo or mono.
//!
//! g2g follows ITU-R BS.775 and drops the bass. These are the shares that GStreamer gives.

use std::f64::consts::FRAC_1_SQRT_2;

use g2g_core::Caps;
use g2g_core::ChannelPosition::{self, *};

/// The share of a channel, and whether it goes to the left and to the right.
fn share(position: ChannelPosition) -> (f64, [bool; 2]) {
    let sides = [!matches!(position, Fr | Frc | Br | Sr), !matches!(position, Fl | Flc | Bl | Sl)];
    match position {
        Fc | Sl | Sr => (FRAC_1_SQRT_2, sides),
        Bl | Br | Bc => (0.5, sides),
        _ => (1.0, sides),
    }
}

/// A row for each output, as `audiomixmatrix` reads them. `None` unless this is such a downmix.
pub(super) fn matrix(input: &Caps, outputs: u8) -> Option<String> {
    let Caps::Audio { channels, channel_layout, .. } = *input else { return None };
    let layout = channel_layout.or_default_for(channels);
    let layout = layout.filter(|it| it.channels() == channels && channels > 2 && outputs <= 2)?;
    let row = |output: usize| -> Vec<f64> {
        let part = |(share, sides): (f64, [bool; 2])| match outputs == 1 || sides[output] {
            true => share,
            false => 0.0,
        };
        layout.positions().map(share).map(part).collect()
    };
    let rows: Vec<_> = (0..outputs.into()).map(row).collect();
    let loudest = rows.iter().map(|row| row.iter().sum()).fold(1.0, f64::max);
    let spell = |row: &Vec<f64>| {
        row.iter().map(|share| (share / loudest).to_string()).collect::<Vec<_>>().join(",")
    };
    Some(rows.iter().map(spell).collect::<Vec<_>>().join(";"))
}
