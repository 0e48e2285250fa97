use std::sync::Arc;

use fastrand::Rng;
use pyml_media::{
    Analytics, Detection, Geometry, Orientation, PIXEL_FORMATS, Plane, Rect, Shape, Size, View,
};

fn orientations() -> impl Iterator<Item = Orientation> {
    (0..8).map(|bits| Orientation {
        transposed: bits & 1 > 0,
        mirrored: [bits & 2 > 0, bits & 4 > 0],
    })
}

/// Where a box around one pixel goes.
fn follow(x: usize, y: usize, size: Size, turns: &[Orientation]) -> [usize; 2] {
    let pixel = Detection::new("".into(), Rect::new(x as f32, y as f32, 1.0, 1.0).unwrap(), 1.0);
    let geometry = Some(Geometry { size, pixel_aspect: 1.0 });
    let mut found =
        Arc::new(Analytics { geometry, detections: vec![pixel], ..Analytics::default() });
    turns.iter().for_each(|turn| found.rotate(*turn));
    let [x, y, ..] = found.detections[0].rect.rounded();
    [x as usize, y as usize]
}

#[test]
fn every_pixel_goes_where_its_box_does_and_the_inverse_brings_it_back() {
    let random = &mut Rng::with_seed(1);
    for pixel in PIXEL_FORMATS.iter().filter(|pixel| pixel.can_rotate()) {
        for by in orientations() {
            let size = Size { width: random.u32(1..50), height: random.u32(1..50) };
            let padding = random.usize(..3);
            let fill = |Shape { rows, row_bytes }| {
                let len = rows * (row_bytes + padding) - padding;
                Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(len))
            };
            let memory: Vec<_> = pixel.shapes(size).map(fill).collect();
            let view =
                View::new(memory.iter().zip(pixel.shapes(size)).map(|(bytes, shape)| Plane {
                    address: bytes.as_ptr() as usize,
                    stride: (shape.row_bytes + padding) as isize,
                    shape,
                }));
            // SAFETY: the view is of `memory`.
            let rotated = unsafe { view.rotated(pixel, size, by) };
            let planes = view.planes().iter().zip(rotated.view().planes());
            for ((from, to), [rows, columns, _]) in planes.zip(pixel.dimensions(size)) {
                let depth = from.shape.row_bytes / columns;
                // SAFETY: the place is inside a plane of `memory` or of `rotated`.
                let at = |plane: &Plane, [x, y]: [usize; 2]| unsafe {
                    std::slice::from_raw_parts(plane.row(y).add(x * depth), depth).to_vec()
                };
                let size = Size { width: columns as u32, height: rows as u32 };
                for (x, y) in (0..columns).flat_map(|x| (0..rows).map(move |y| (x, y))) {
                    let name = pixel.name;
                    assert_eq!(
                        at(from, [x, y]),
                        at(to, follow(x, y, size, &[by])),
                        "{name} {by:?}"
                    );
                    assert_eq!(follow(x, y, size, &[by, by.inverse()]), [x, y]);
                }
            }
        }
    }
}
