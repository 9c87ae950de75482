//! A parsed pattern, with its flags applied.

use std::sync::Arc;

use regex_syntax::hir::{self, Capture, Hir, Look, Repetition};

use super::classes::{self, Class};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extent {
    /// As `matches` tests a text.
    Whole,
    /// As `split` and `replaceAll` search one. They refuse more.
    Parts,
}

#[derive(Debug)]
pub enum Node {
    Class(Arc<Class>),
    Anchor(Anchor),
    Group(u32, Box<Node>),
    Sequence(Vec<Node>),
    /// The first that leads to a match wins.
    Choice(Vec<Node>),
    Repeat {
        body: Box<Node>,
        min: u32,
        max: Option<u32>,
        greedy: bool,
    },
}

#[derive(Debug, Default)]
pub struct Group {
    pub name: Option<String>,
    /// Whether Java may give it the text of an attempt that was taken back.
    pub is_stale: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    Start,
    End,
    /// `$`, which also holds before a line break that ends the text.
    LastLineEnd,
    LineStart,
    LineEnd,
    /// `\b` or `\B`, and whether that is under `(?U)`.
    Boundary {
        wanted: bool,
        unicode: bool,
    },
    /// Anywhere but inside `\r\n`.
    OutsideBreak,
}

impl Node {
    pub fn class(class: Class) -> Node {
        Node::Class(Arc::new(class))
    }

    fn children(&self) -> &[Node] {
        match self {
            Node::Class(_) | Node::Anchor(_) => &[],
            Node::Group(_, body) | Node::Repeat { body, .. } => std::slice::from_ref(body),
            Node::Sequence(nodes) | Node::Choice(nodes) => nodes,
        }
    }

    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    pub fn has(&self, anchor: Anchor) -> bool {
        self.any(&|node| matches!(node, Node::Anchor(found) if *found == anchor))
    }

    pub fn can_be_empty(&self) -> bool {
        match self {
            Node::Class(_) => false,
            Node::Repeat { min: 0, .. } => true,
            Node::Choice(nodes) => nodes.iter().any(Node::can_be_empty),
            _ => self.children().iter().all(Node::can_be_empty),
        }
    }

    /// Java repeats a part of fixed length by a short cut, which restores only that part's own group, and that only once.
    pub fn mark_stale(&self, groups: &mut [Group], in_repeat: bool, in_fixed_repeat: bool) {
        match self {
            Node::Repeat { body, min, max, .. } if (*min, *max) != (0, Some(1)) => {
                let is_fixed = !body.any(&|node| match node {
                    Node::Repeat { min, max, .. } => Some(*min) != *max,
                    _ => matches!(node, Node::Choice(_)),
                });
                body.mark_stale(groups, true, in_fixed_repeat || is_fixed);
                if let Node::Group(index, _) = **body {
                    groups[index as usize].is_stale = in_fixed_repeat || (is_fixed && in_repeat);
                }
            }
            _ => {
                if let Node::Group(index, _) = self {
                    groups[*index as usize].is_stale = in_fixed_repeat;
                }
                self.children().iter().for_each(|child| child.mark_stale(groups, in_repeat, in_fixed_repeat));
            }
        }
    }

    /// How many nodes it has once its repeats are written out.
    pub fn size(&self) -> usize {
        let copies = if let Node::Repeat { min, max, .. } = self { max.unwrap_or(*min).max(1) } else { 1 };
        self.children().iter().map(Node::size).fold(1, usize::saturating_add).saturating_mul(copies as usize)
    }

    /// About how many states the `regex` crate's engine has for it. A range beyond ASCII takes several.
    pub fn states(&self) -> usize {
        let own = match self {
            Node::Class(class) => 1 + 12 * class.ranges().iter().filter(|range| !range.end().is_ascii()).count(),
            _ => 1,
        };
        let copies = if let Node::Repeat { min, max, .. } = self { max.unwrap_or(*min).max(1) } else { 1 };
        self.children().iter().map(Node::states).fold(own, usize::saturating_add).saturating_mul(copies as usize)
    }

    /// For the `regex` crate's engine.
    pub fn lower(&self, only_ascii: bool) -> Hir {
        let lower = |node: &Node| node.lower(only_ascii);
        match self {
            Node::Class(class) => {
                let mut class = Class::clone(class);
                if only_ascii {
                    class.intersect(&classes::range('\0', '\x7F'));
                }
                Hir::class(hir::Class::Unicode(class))
            }
            Node::Anchor(anchor) => anchor.nearest().map_or_else(Hir::empty, Hir::look),
            Node::Group(index, body) => Hir::capture(Capture { index: *index, name: None, sub: Box::new(lower(body)) }),
            Node::Sequence(nodes) => Hir::concat(nodes.iter().map(lower).collect()),
            Node::Choice(nodes) => Hir::alternation(nodes.iter().map(lower).collect()),
            &Node::Repeat { ref body, min, max, greedy } => {
                Hir::repetition(Repetition { min, max, greedy, sub: Box::new(lower(body)) })
            }
        }
    }
}

impl Anchor {
    pub const INEXACT: [Anchor; 8] = [
        Anchor::LastLineEnd,
        Anchor::LineStart,
        Anchor::LineEnd,
        Anchor::Boundary { wanted: true, unicode: false },
        Anchor::Boundary { wanted: true, unicode: true },
        Anchor::Boundary { wanted: false, unicode: false },
        Anchor::Boundary { wanted: false, unicode: true },
        Anchor::OutsideBreak,
    ];

    pub fn holds(self, text: &str, at: usize) -> bool {
        let (before, after) = text.split_at(at);
        let is_outside_break = !(before.ends_with('\r') && after.starts_with('\n'));
        match self {
            Anchor::Start => before.is_empty(),
            Anchor::End => after.is_empty(),
            Anchor::LastLineEnd => {
                is_outside_break && (after == "\r\n" || after.strip_prefix(ends_line).unwrap_or(after).is_empty())
            }
            Anchor::LineStart => {
                is_outside_break && !after.is_empty() && (before.is_empty() || before.ends_with(ends_line))
            }
            Anchor::LineEnd => is_outside_break && (after.is_empty() || after.starts_with(ends_line)),
            Anchor::Boundary { wanted, unicode } => {
                let is_word = |text| classes::ends_in_word(text, unicode);
                let next = after.chars().next().is_some_and(|next| is_word(&text[..at + next.len_utf8()]));
                (is_word(before) != next) == wanted
            }
            Anchor::OutsideBreak => is_outside_break,
        }
    }

    fn nearest(self) -> Option<Look> {
        Some(match self {
            Anchor::Start => Look::Start,
            Anchor::End | Anchor::LastLineEnd => Look::End,
            Anchor::LineStart => Look::StartCRLF,
            Anchor::LineEnd => Look::EndCRLF,
            Anchor::Boundary { wanted: true, .. } => Look::WordAscii,
            Anchor::Boundary { wanted: false, .. } => Look::WordAsciiNegate,
            Anchor::OutsideBreak => return None,
        })
    }

    /// Whether it and [`Anchor::nearest`] hold at the same places of this text.
    pub fn is_exact_on(self, text: &str) -> bool {
        match self {
            Anchor::Start | Anchor::End => true,
            Anchor::LastLineEnd => !text.ends_with(ends_line),
            Anchor::LineStart => text.is_ascii() && !text.is_empty() && !text.ends_with(ends_line),
            Anchor::LineEnd | Anchor::Boundary { .. } => text.is_ascii(),
            Anchor::OutsideBreak => !text.contains("\r\n"),
        }
    }
}

pub fn ends_line(c: char) -> bool {
    classes::LINE_ENDS.contains(&c)
}
