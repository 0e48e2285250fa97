//! Boxes, keypoints and masks go where the pixels go.

use std::sync::Arc;

use pyml_media::{
    Analytics, Detection, Geometry, History, Inset, Mask, Movement, Orientation, Placement, Plane,
    Rect, Shape, Size,
};

const SIZE: Size = Size { width: 40, height: 30 };
const PLANE: Plane =
    Plane { address: 1 << 20, stride: 128, shape: Shape { rows: 30, row_bytes: 120 } };

fn square(width: u32, height: u32) -> Geometry {
    Geometry { size: Size { width, height }, pixel_aspect: 1.0 }
}

/// A box whose mask has two cells of 6 by 8 pixels.
fn analytics() -> Arc<Analytics> {
    let mask = Mask { size: Size { width: 2, height: 1 }, coverage: vec![100, 200] };
    let found = Detection {
        keypoints: Some([[11.5, 9.5, 1.0]].into()),
        mask: Some(mask.into()),
        ..Detection::new("cat".into(), Rect::new(10.0, 8.0, 12.0, 8.0).unwrap(), 1.0)
    };
    let geometry = Some(square(SIZE.width, SIZE.height));
    Arc::new(Analytics { geometry, detections: vec![found], ..Analytics::default() })
}

/// The mask's value over a pixel, or 0 outside the box.
fn coverage(analytics: &Analytics, x: usize, y: usize) -> u8 {
    let Some(Detection { rect, mask: Some(mask), .. }) = analytics.detections.first() else {
        return 0;
    };
    let cell = |at: usize, start: f32, len: f32, count: u32| {
        let fraction = (at as f32 + 0.5 - start) / len;
        (0.0..1.0).contains(&fraction).then_some((fraction * count as f32) as usize)
    };
    let cells =
        cell(x, rect.x, rect.w, mask.size.width).zip(cell(y, rect.y, rect.h, mask.size.height));
    cells.map_or(0, |(column, row)| mask.coverage[row * mask.size.width as usize + column])
}

#[test]
fn all_that_is_found_follows_any_slice_mirror_and_rotation() {
    let (mut random, before) = (fastrand::Rng::with_seed(1), analytics());
    for _ in 0..2000 {
        let mut address = PLANE.address as isize;
        let mut axes = [(30, PLANE.stride), (40, 3)].map(|(len, stride)| {
            let start = random.isize(0..len);
            let (len, is_reversed) = (random.isize(1..=len - start), random.bool());
            address += stride * if is_reversed { start + len - 1 } else { start };
            (len as usize, if is_reversed { -stride } else { stride })
        });
        axes.rotate_left(random.usize(..2));
        let placement = Placement::of_view(&PLANE, SIZE, address as usize, axes).unwrap();
        let mut after = before.clone();
        after.follow(&placement, square(axes[1].0 as u32, axes[0].0 as u32));
        for (y, x) in (0..axes[0].0).flat_map(|y| (0..axes[1].0).map(move |x| (y, x))) {
            let offset = (address + y as isize * axes[0].1 + x as isize * axes[1].1) as usize
                - PLANE.address;
            let (old_x, old_y) = (offset % 128 / 3, offset / 128);
            assert_eq!(coverage(&after, x, y), coverage(&before, old_x, old_y), "{placement:?}");
            if (old_x, old_y) == (11, 9) {
                let point = after.detections[0].keypoints.as_ref().unwrap()[0];
                assert_eq!(point, [x as f32 + 0.5, y as f32 + 0.5, 1.0]);
            }
        }
    }
}

#[test]
fn other_arrays_are_not_views() {
    let view = |offset: isize, axes| {
        Placement::of_view(&PLANE, SIZE, PLANE.address.wrapping_add_signed(offset), axes)
    };
    assert!(view(0, [(30, 128), (40, 3)]).is_some_and(|whole| whole.only_scales(SIZE, SIZE)));
    assert_eq!(view(-128, [(30, 128), (40, 3)]), None);
    assert_eq!(view(30 * 128, [(15, 128), (20, 3)]), None);
    assert_eq!(view(0, [(30, 0), (40, 3)]), None);
    assert_eq!(view(0, [(15, 256), (80, 3)]), None);
    assert_eq!(view(0, [(40, 90), (30, 3)]), None);
}

#[test]
fn a_crop_takes_what_its_caps_leave() {
    let corner = |insets, to| {
        let Rect { x, y, .. } = Movement::Crop(insets).placement(square(40, 30), to).to;
        [x, y]
    };
    assert_eq!(corner([Inset::Start(5), Inset::Start(-4)], square(30, 40)), [-5.0, 4.0]);
    assert_eq!(corner([Inset::End(3), Inset::End(0)], square(30, 20)), [-7.0, -10.0]);
    assert_eq!(corner([Inset::Centred; 2], square(35, 37)), [-2.0, 3.0]);
}

#[test]
fn borders_keep_the_displayed_shape() {
    let inner = |name, to| {
        let scale =
            Movement::Scale { orientation: Orientation::named(name).unwrap(), adds_borders: true };
        scale.placement(square(40, 30), to).to.rounded()
    };
    assert_eq!(inner("none", square(20, 20)), [0, 2, 20, 15]);
    assert_eq!(inner("clockwise", square(20, 20)), [2, 0, 15, 20]);
    assert_eq!(
        inner("none", Geometry { pixel_aspect: 4.0 / 3.0, ..square(30, 30) }),
        [0, 0, 30, 30]
    );
}

#[test]
fn the_first_element_to_lose_boxes_is_named_and_one_that_had_none_loses_nothing() {
    let (mut lost, mut empty) = (analytics(), Arc::<Analytics>::default());
    lost.lose("first", None);
    Arc::make_mut(&mut lost).detections.clone_from(&analytics().detections);
    lost.lose("second", None);
    assert!(lost.boxes().unwrap_err().to_string().contains("through first"));
    assert!(!lost.is_empty() && lost.carries("detections").is_err());
    empty.lose("first", None);
    assert!(empty.is_empty());
}

#[test]
fn a_late_output_gets_what_its_own_input_carried() {
    let (mut history, second) = (History::default(), 1_000_000_000);
    for (index, carried) in [None, Some('a'), None, Some('b')].into_iter().enumerate() {
        history.push(Some(index as u64 * second), carried);
    }
    let at = [0, 2, 3, 4, 6].map(|halves| history.at(Some(halves * second / 2)).copied());
    assert_eq!(at, [None, Some('a'), Some('a'), None, Some('b')]);
    (0..8).for_each(|_| history.push(None, None));
    assert!(history.is_empty());
}
