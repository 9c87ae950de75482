//! Bounds on the time between the starts and ends of a branch's patterns, closed by Floyd–Warshall.
//!
//! `B( this after[1s,5s] $a )` says `start(b) − end(a) ≤ 5s` and `end(a) − start(b) ≤ −1s`. Each is an edge, a path adds
//! them up, and the shortest path is the tightest bound. A cycle below zero is a contradiction.
//!
//! A level's matrix takes in the levels around it and never those inside, since what is negated need not exist.

use std::borrow::Cow;

use whilst_storage::model::{Extent, TimeUnit, Value};

use super::bound::{Bound, Point};
use super::comparison::edges;
use super::outline::{LevelId, Outline};
use crate::program::{Expr, ExprKind, Limit, Part, as_read};

/// How a strict limit is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// As one nanosecond tighter.
    Exact,
    AsWritten,
}

#[derive(Debug, Clone)]
pub struct Distances {
    size: usize,
    bounds: Vec<Bound>,
    contradictory: bool,
}

impl Distances {
    /// What holds for rows that together pass the constraints of all these levels.
    pub fn new(outline: &Outline<'_>, levels: &[LevelId], strictness: Strictness) -> Distances {
        let size = 2 * outline.branch.patterns.len();
        let mut distances = Distances { size, bounds: vec![Bound::NONE; size * size], contradictory: false };
        let mut points = Vec::new();
        for level in levels.iter().map(|&level| &outline.levels[level]) {
            for slot in level.plain.iter() {
                let (start, end) = (Point::start(slot), Point::end(slot));
                points.extend([start.0, end.0]);
                distances.tighten(start, start, Bound::ZERO);
                distances.tighten(end, end, Bound::ZERO);
                distances.tighten(end, start, Bound::ZERO);
                distances.tighten(start, end, outline.longest(slot));
            }
            for test in level.tests.iter().chain(level.plain.iter().flat_map(|slot| &outline.places[slot].filter)) {
                distances.add_constraint(outline, test, strictness);
            }
        }
        distances.close(&points);
        distances
    }

    /// With what the comparisons of times in the same levels add.
    pub fn with_comparisons(&self, outline: &Outline<'_>, levels: &[LevelId], parameters: &[Value]) -> Cow<'_, Self> {
        let levels = || levels.iter().map(|&level| &outline.levels[level]);
        let slots = || levels().flat_map(|level| level.plain.iter());
        let mut distances = Cow::Borrowed(self);
        for (from, to, bound) in levels().flat_map(|level| &level.tests).flat_map(|it| edges(outline, it, parameters)) {
            distances.to_mut().tighten(from, to, bound);
        }
        if let Cow::Owned(tighter) = &mut distances {
            tighter.close(&Vec::from_iter(slots().flat_map(|slot| [Point::start(slot).0, Point::end(slot).0])));
        }
        distances
    }

    /// A bound on `to − from`. Under a contradiction no rows match, so any bound is true.
    pub fn at_most(&self, from: Point, to: Point) -> Bound {
        if self.contradictory { Bound::ZERO } else { self.bounds[from.0 * self.size + to.0] }
    }

    pub fn is_contradictory(&self) -> bool {
        self.contradictory
    }

    fn tighten(&mut self, from: Point, to: Point, bound: Bound) {
        let known = &mut self.bounds[from.0 * self.size + to.0];
        *known = bound.min(*known);
    }

    fn add_constraint(&mut self, outline: &Outline<'_>, test: &Expr, strictness: Strictness) {
        if let Some((one, other)) = super::deadline::same_event(test) {
            for point in [Point::start, Point::end] {
                self.tighten(point(one), point(other), Bound::ZERO);
                self.tighten(point(other), point(one), Bound::ZERO);
            }
        }
        let ExprKind::Within(gap) = &test.kind else { return };
        let (Some(later), Some(earlier)) = (outline.point(&gap.later), outline.point(&gap.earlier)) else { return };
        let tick = |limit: Limit| i128::from(limit.strict && strictness == Strictness::Exact);
        if let Some(max) = gap.max {
            self.tighten(earlier, later, Bound(i128::from(max.nanos) - tick(max)));
        }
        if let Some(min) = gap.min {
            self.tighten(later, earlier, Bound(-i128::from(min.nanos) - tick(min)));
        }
    }

    fn close(&mut self, points: &[usize]) {
        for &via in points {
            for &from in points {
                let first = self.bounds[from * self.size + via];
                for &to in points.iter().filter(|_| first != Bound::NONE) {
                    self.tighten(Point(from), Point(to), first + self.bounds[via * self.size + to]);
                }
            }
            if points.iter().any(|&point| self.bounds[point * self.size + point] < Bound::ZERO) {
                self.contradictory = true;
                return;
            }
        }
    }
}

impl Outline<'_> {
    /// The start or end that an expression is sure to equal.
    pub fn point(&self, expr: &Expr) -> Option<Point> {
        let (read, unit) = match &expr.kind {
            ExprKind::ToDate(number, unit) => (&**number, Some(*unit)),
            _ => (expr, None),
        };
        let (slot, part) = as_read(read).filter(|(slot, _)| self.is_event(*slot))?;
        let def = self.def(slot);
        match part {
            Part::Start => Some(Point::start(slot)),
            Part::End => Some(Point::end(slot)),
            // An inserted event's stamp is rounded where its field is a number.
            Part::Field(_) if unit.is_some() && self.effect(slot).inserted => None,
            Part::Field(field)
                if unit.is_some_and(|unit| unit != def.fields[field].unit.unwrap_or(TimeUnit::Millis)) =>
            {
                None
            }
            Part::Field(field) if def.timestamp == Some(field) => Some(Point::start(slot)),
            Part::Field(field) if def.extent == Extent::End(field) => Some(Point::end(slot)),
            _ => None,
        }
    }
}
