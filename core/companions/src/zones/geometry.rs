//! Lines and polygons, and where a point is in relation to them.

use glam::Vec2;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Line {
    pub(super) from: Vec2,
    pub(super) to: Vec2,
}

impl Line {
    /// Of length 1, towards the side that is `in`: to the right of a line from top to bottom.
    pub(super) fn normal(self) -> Vec2 {
        -(self.to - self.from).normalize().perp()
    }

    /// Positive on the side that is `in`, as if the line had no ends.
    pub(super) fn offset(self, point: Vec2) -> f32 {
        (point - self.from).dot(self.normal())
    }

    /// Whether a step from one side to the other passes between its ends.
    pub(super) fn is_crossed_by(self, step: Self) -> bool {
        let side = |end: Vec2| (step.to - step.from).perp_dot(end - step.from);
        side(self.from) * side(self.to) <= 0.0
    }

    fn nearest(self, point: Vec2) -> Vec2 {
        let along = self.to - self.from;
        self.from
            + along * ((point - self.from).dot(along) / along.length_squared()).clamp(0.0, 1.0)
    }

    /// Whether the two cross anywhere but at an end.
    fn cuts(self, other: Self) -> bool {
        let side = |line: Self, end: Vec2| (line.to - line.from).perp_dot(end - line.from);
        let parts = |line: Self, by: Self| side(by, line.from) * side(by, line.to) < 0.0;
        parts(self, other) && parts(other, self)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Polygon {
    pub(super) corners: Vec<Vec2>,
    bounds: [Vec2; 2],
}

impl Polygon {
    /// Refuses, with the reason, corners that enclose no one area.
    pub(super) fn new(mut corners: Vec<Vec2>) -> Result<Self, &'static str> {
        corners.dedup();
        if corners.first() == corners.last() {
            corners.pop();
        }
        if corners.len() < 3 {
            return Err("needs at least three different corners");
        }
        let bounds =
            [Vec2::min, Vec2::max].map(|keep| corners.iter().copied().fold(corners[0], keep));
        let polygon = Self { corners, bounds };
        if polygon.edges().any(|one| polygon.edges().any(|other| one.cuts(other))) {
            return Err("crosses itself; list its corners in order round its edge");
        }
        let origin = polygon.corners[0];
        let area: f32 = polygon.edges().map(|it| (it.from - origin).perp_dot(it.to - origin)).sum();
        if area == 0.0 {
            Err("has no area, since its corners are on one line")
        } else {
            Ok(polygon)
        }
    }

    fn edges(&self) -> impl Iterator<Item = Line> {
        let next = self.corners.iter().cycle().skip(1);
        self.corners.iter().zip(next).map(|(from, to)| Line { from: *from, to: *to })
    }

    pub(super) fn contains(&self, point: Vec2) -> bool {
        let is_to_the_right = |Line { from, to }: &Line| {
            (from.y > point.y) != (to.y > point.y)
                && point.x < from.x + (point.y - from.y) / (to.y - from.y) * (to.x - from.x)
        };
        point.cmpge(self.bounds[0]).all()
            && point.cmple(self.bounds[1]).all()
            && self.edges().filter(is_to_the_right).count() % 2 == 1
    }

    /// The shortest way from its edge to `point`.
    pub(super) fn way_to(&self, point: Vec2) -> Vec2 {
        let ways = self.edges().map(|edge| point - edge.nearest(point));
        ways.min_by(|one, other| one.length_squared().total_cmp(&other.length_squared()))
            .unwrap_or_default()
    }
}
