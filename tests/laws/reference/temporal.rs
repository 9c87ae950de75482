//! The temporal operators, each as a list of inequalities between the ends of two intervals.

use crate::model::{Operator, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Start,
    Finish,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Left,
    Right,
}

/// `side.lower ≤ other side.upper + slack`, or `<` if strict.
#[derive(Clone, Copy, Debug)]
pub struct Inequality {
    pub side: Side,
    pub lower: End,
    pub upper: End,
    pub slack: Time,
    pub strict: bool,
}

/// A range of differences: its least (or none for "more than 0") and its greatest.
type Range = (Option<Time>, Time);

const POSITIVE: Range = (None, Time::MAX);

pub fn inequalities(operator: &Operator) -> Vec<Inequality> {
    use End::{Finish, Start};
    let (name, mirrored) = match operator.name {
        "before" => ("after", true),
        "includes" | "contains" => ("during", true),
        "finishedby" | "finished-by" => ("finishes", true),
        "metby" | "met-by" => ("meets", true),
        "overlappedby" | "overlapped-by" => ("overlaps", true),
        "startedby" | "started-by" => ("starts", true),
        "equals" => ("coincides", false),
        name => (name, false),
    };
    let (a, b) = if mirrored { (Side::Right, Side::Left) } else { (Side::Left, Side::Right) };
    let given = &operator.parameters[..];
    let near = |tolerance: Option<&Time>| tolerance.map_or((Some(0), 0), |time| (Some(-time), *time));
    let gap = |given: &[Time]| match *given {
        [] => POSITIVE,
        [most] => (None, most),
        [least, most, ..] => (Some(least), most),
    };
    // Each is: this end of this side, less that end of the other side, lies in the range.
    let differences: Vec<(Side, End, End, Range)> = match (name, given) {
        ("after", []) => vec![(a, Start, Finish, POSITIVE)],
        ("after", [least]) => vec![(a, Start, Finish, (Some(*least), Time::MAX))],
        ("after", [x, y]) => vec![(a, Start, Finish, (Some(*x.min(y)), *x.max(y)))],
        ("coincides", _) => vec![(a, Start, Start, near(given.first())), (a, Finish, Finish, near(given.last()))],
        ("during", [_, _, _, _]) => vec![(a, Start, Start, gap(given)), (b, Finish, Finish, gap(&given[2..]))],
        ("during", _) => vec![(a, Start, Start, gap(given)), (b, Finish, Finish, gap(given))],
        ("finishes", _) => vec![(a, Start, Start, POSITIVE), (a, Finish, Finish, near(given.first()))],
        ("meets", _) => vec![(b, Start, Finish, near(given.first()))],
        ("overlaps", _) => {
            vec![(b, Start, Start, POSITIVE), (b, Finish, Finish, POSITIVE), (a, Finish, Start, gap(given))]
        }
        ("starts", _) => vec![(a, Start, Start, near(given.first())), (b, Finish, Finish, POSITIVE)],
        _ => panic!("no such operator: {operator:?}"),
    };
    let mut all = Vec::new();
    for (side, own, other, (least, most)) in differences {
        if most != Time::MAX {
            all.push(Inequality { side, lower: own, upper: other, slack: most, strict: false });
        }
        if least != Some(Time::MIN) {
            let side = if side == Side::Left { Side::Right } else { Side::Left };
            all.push(Inequality {
                side,
                lower: other,
                upper: own,
                slack: -least.unwrap_or(0),
                strict: least.is_none(),
            });
        }
    }
    all
}

impl End {
    pub fn of<T>(self, (start, finish): (T, T)) -> T {
        if self == End::Start { start } else { finish }
    }
}

/// Whether the operator, not negated, holds between two intervals.
pub fn holds(operator: &Operator, left: (Time, Time), right: (Time, Time)) -> bool {
    inequalities(operator).iter().all(|rule| {
        let (own, other) = if rule.side == Side::Left { (left, right) } else { (right, left) };
        let (lower, upper) = (rule.lower.of(own), rule.upper.of(other) + rule.slack);
        lower < upper || (lower == upper && !rule.strict)
    })
}
