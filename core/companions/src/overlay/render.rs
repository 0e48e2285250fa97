//! How a scene looks.

use std::sync::Arc;

use pyml_media::{Attribute, Drawing, Rect, Size};
use pyml_vision::draw::{Area, Canvas, Color, Label};
use smol_str::{SmolStr, format_smolstr};

use super::scene::{Object, Scene};
use super::trails::Trails;

/// Neighbours differ most, since tracks are numbered consecutively.
const PALETTE: [Color; 12] = [
    Color(0, 200, 255),
    Color(255, 64, 96),
    Color(64, 224, 96),
    Color(255, 200, 0),
    Color(150, 80, 255),
    Color(255, 128, 24),
    Color(0, 230, 200),
    Color(255, 112, 220),
    Color(190, 240, 40),
    Color(40, 110, 255),
    Color(255, 176, 150),
    Color(176, 176, 255),
];
/// All scores have one background, so that a hundred rendered labels serve every object.
const BEHIND_SCORE: Color = Color(24, 24, 28);
const BEHIND_CLASS: Color = Color(240, 240, 240);
const PATH: Color = Color(255, 230, 0);
const KEYPOINT: Color = Color(255, 255, 255);

/// The most attributes that are listed on a box.
const MOST_ATTRIBUTES: usize = 6;

/// No frame reaches this far, in pixels.
const FURTHEST: f32 = 1e6;
const MASK_OPACITY: f32 = 0.45;
const LEAST_KEYPOINT_SCORE: f32 = 0.25;

/// How many keypoints a person has in the COCO data set, and the pairs that are joined.
const PERSON_KEYPOINTS: usize = 17;
#[rustfmt::skip]
const SKELETON: [[usize; 2]; 19] = [
    [0, 1], [0, 2], [1, 2], [1, 3], [2, 4], [3, 5], [4, 6], // head
    [5, 6], [5, 11], [6, 12], [11, 12], // trunk
    [5, 7], [7, 9], [6, 8], [8, 10], // arms
    [11, 13], [13, 15], [12, 14], [14, 16], // legs
];

/// In layers, so that no line crosses a label.
pub(super) fn frame(canvas: &mut Canvas, scene: &Scene, trails: &Trails) {
    let (bounds, stroke) = (canvas.bounds(), canvas.stroke());
    let line = (bounds.w.min(bounds.h) as f32 / 360.0).max(2.0);
    for object in &scene.objects {
        if let Some(mask) = &object.found.mask {
            canvas.tint(inside(object.found.rect, bounds), mask, color(object), MASK_OPACITY);
        }
    }
    scene.shapes.iter().for_each(|shape| outline(canvas, shape, line));
    for points in scene.paths.values() {
        canvas.lines(points.windows(2).map(|ends| ([ends[0], ends[1]], 1.0)), line, PATH);
    }
    for (track, lines) in trails.iter() {
        canvas.lines(lines, line, numbered(track));
    }
    for object in &scene.objects {
        canvas.outline(inside(object.rect, bounds), stroke, color(object));
        if let Some(points) = &object.found.keypoints {
            pose(canvas, points, line, color(object));
        }
    }
    for object in &scene.objects {
        let name = match (object.name, object.track) {
            (name, None) => name.into(),
            ("", Some(track)) => format_smolstr!("#{track}"),
            (name, Some(track)) => format_smolstr!("{name} #{track}"),
        };
        let tag = Tag::new(canvas, &name, color(object), object.found.score);
        let Area { x, y, .. } = inside(object.rect, bounds);
        // On top of the box, or in it where the frame ends.
        let y = if y >= tag.height() { y - tag.height() } else { y };
        tag.place(canvas, x.min(bounds.w - tag.width()).max(0), y);
        list_attributes(canvas, object, x, y + tag.height());
    }
    scene.shapes.iter().for_each(|shape| caption(canvas, shape));
    let mut y = 2 * stroke;
    for (name, score) in &scene.classes {
        let tag = Tag::new(canvas, name, BEHIND_CLASS, *score);
        tag.place(canvas, (bounds.w - 2 * stroke - tag.width()).max(0), y);
        y += tag.height() + stroke;
    }
}

/// One under another from `y` on, or as much higher as the frame's lower edge needs.
fn list_attributes(canvas: &mut Canvas, object: &Object, x: i32, y: i32) {
    let line = |(name, value): (&SmolStr, &Attribute)| match value {
        Attribute::Text(text) if !text.is_empty() => Some(format_smolstr!("{name}: {text}")),
        Attribute::Bool(flag) => {
            Some(format_smolstr!("{name}: {}", if *flag { "yes" } else { "no" }))
        }
        Attribute::Int(number) => Some(format_smolstr!("{name}: {number}")),
        Attribute::Float(number) => Some(format_smolstr!("{name}: {number:.2}")),
        _ => None,
    };
    let lines = object.found.attributes.iter().filter_map(line).take(MOST_ATTRIBUTES);
    let labels = Vec::from_iter(lines.map(|line| canvas.label(&line, BEHIND_SCORE)));
    let bounds = canvas.bounds();
    let mut y = y.min(bounds.h - labels.iter().map(|label| label.height).sum::<i32>()).max(0);
    for label in labels {
        canvas.place(&label, x.min(bounds.w - label.width).max(0), y);
        y += label.height;
    }
}

fn shape_color(shape: &Drawing) -> Color {
    shape.color.map_or(PATH, |[red, green, blue]| Color(red, green, blue))
}

fn outline(canvas: &mut Canvas, shape: &Drawing, line: f32) {
    let (points, color) = (&shape.points[..], shape_color(shape));
    if let [point] = points {
        return canvas.dot(point.map(|at| at.clamp(-FURTHEST, FURTHEST)), 2.0 * line, color);
    }
    let closing = shape.is_closed.then(|| [points[points.len() - 1], points[0]]);
    let edges = points.windows(2).map(|ends| [ends[0], ends[1]]).chain(closing);
    canvas.lines(edges.map(|ends| (ends, 1.0)), line, color);
}

/// Above the first point, or as near to that as the frame allows.
fn caption(canvas: &mut Canvas, shape: &Drawing) {
    let Some(text) = &shape.text else { return };
    let (label, Area { w, h, .. }) = (canvas.label(text, shape_color(shape)), canvas.bounds());
    let [x, y] = shape.points[0].map(|at| at.clamp(-FURTHEST, FURTHEST) as i32);
    let y = y - label.height - canvas.stroke();
    canvas.place(&label, x.min(w - label.width).max(0), y.min(h - label.height).max(0));
}

fn pose(canvas: &mut Canvas, points: &[[f32; 3]], line: f32, color: Color) {
    let seen = |&[x, y, score]: &[f32; 3]| {
        (score >= LEAST_KEYPOINT_SCORE && x.is_finite() && y.is_finite()).then_some([x, y])
    };
    if points.len() == PERSON_KEYPOINTS {
        let limb =
            |&[from, to]: &[usize; 2]| Some(([seen(&points[from])?, seen(&points[to])?], 1.0));
        canvas.lines(SKELETON.iter().filter_map(limb), line, color);
    }
    for point in points.iter().filter_map(seen) {
        canvas.dot(point, 1.5 * line, color);
        canvas.dot(point, line, KEYPOINT);
    }
}

/// A name and a score side by side. Either may be missing.
struct Tag([Option<Arc<Label>>; 2]);

impl Tag {
    fn new(canvas: &mut Canvas, name: &str, color: Color, score: f32) -> Self {
        let name = (!name.is_empty()).then(|| canvas.label(name, color));
        Self([name, spelt(score).map(|score| canvas.label(&score, BEHIND_SCORE))])
    }

    fn width(&self) -> i32 {
        self.0.iter().flatten().map(|label| label.width).sum()
    }

    fn height(&self) -> i32 {
        self.0.iter().flatten().next().map_or(0, |label| label.height)
    }

    fn place(&self, canvas: &mut Canvas, mut x: i32, y: i32) {
        for label in self.0.iter().flatten() {
            canvas.place(label, x, y);
            x += label.width;
        }
    }
}

/// A score of exactly 1 is what a box gets when it is given none.
fn spelt(score: f32) -> Option<SmolStr> {
    match score {
        0.0..1.0 => Some(format_smolstr!("{}%", (score * 100.0 + 0.5) as u32)),
        _ => (score != 1.0 && score.is_finite()).then(|| format_smolstr!("{score:.2}")),
    }
}

/// A track keeps its colour. All else goes by its name, alike in every run.
fn color(object: &Object) -> Color {
    let hash = |hash: u64, byte: u8| hash.wrapping_mul(131).wrapping_add(byte.into());
    numbered(object.track.unwrap_or_else(|| object.name.bytes().fold(0, hash)))
}

fn numbered(number: u64) -> Color {
    PALETTE[(number % PALETTE.len() as u64) as usize]
}

fn inside(rect: Rect, frame: Area) -> Area {
    let size = Size { width: frame.w as u32, height: frame.h as u32 };
    let [x, y, w, h] = rect.pixels(size).map(|pixels| pixels as i32);
    Area { x, y, w, h }
}
