//! Runs a pattern a character at a time, along all its paths at once and in the order in which Java would try them.

use std::sync::Arc;

use regex_automata::util::primitives::NonMaxUsize;

use super::Extent;
use super::classes::{self, Class};
use super::tree::{Anchor, Node};

const FOUND: usize = 0;

/// Where a group starts or ends. Group `n` has the slots `2n` and `2n + 1`.
pub type Slot = Option<NonMaxUsize>;

/// Each but the last names the states that follow it.
#[derive(Debug)]
enum State {
    Take(Arc<Class>, usize),
    Require(Anchor, usize),
    Mark(usize, usize),
    /// The first is preferred.
    Fork(usize, usize),
    Found,
}

#[derive(Debug)]
pub struct Machine {
    states: Vec<State>,
    start: usize,
    extent: Extent,
}

/// The paths that have got to one place in the text, best first, and the slots of each.
#[derive(Default)]
struct Paths {
    states: Vec<usize>,
    slots: Vec<Slot>,
}

enum Task {
    Visit(usize),
    Unmark(usize, Slot),
}

struct Search<'a> {
    states: &'a [State],
    text: &'a str,
    /// By state: one more than the last place at which a path has been there.
    visited: Vec<usize>,
    tasks: Vec<Task>,
}

impl Machine {
    pub fn new(tree: &Node, extent: Extent) -> Machine {
        let mut machine = Machine { states: vec![State::Found], start: FOUND, extent };
        machine.start = machine.group(0, tree, FOUND);
        machine
    }

    fn add(&mut self, state: State) -> usize {
        self.states.push(state);
        self.states.len() - 1
    }

    fn group(&mut self, index: usize, body: &Node, next: usize) -> usize {
        let end = self.add(State::Mark(2 * index + 1, next));
        let body = self.node(body, end);
        self.add(State::Mark(2 * index, body))
    }

    /// Gives the state from which the node leads to `next`.
    fn node(&mut self, node: &Node, next: usize) -> usize {
        match node {
            Node::Class(class) => self.add(State::Take(Arc::clone(class), next)),
            Node::Anchor(anchor) => self.add(State::Require(*anchor, next)),
            Node::Group(index, body) => self.group(*index as usize, body, next),
            Node::Sequence(nodes) => nodes.iter().rfold(next, |next, node| self.node(node, next)),
            Node::Choice(nodes) => {
                let starts: Vec<usize> = nodes.iter().rev().map(|node| self.node(node, next)).collect();
                starts.into_iter().reduce(|others, first| self.add(State::Fork(first, others))).unwrap_or(next)
            }
            &Node::Repeat { ref body, min, max, greedy } => {
                let fork = |again| if greedy { State::Fork(again, next) } else { State::Fork(next, again) };
                let (optional, required) = if let Some(max) = max {
                    let optional = (min..max).fold(next, |rest, _| {
                        let again = self.node(body, rest);
                        self.add(fork(again))
                    });
                    (optional, min)
                } else {
                    let turn = self.add(State::Found);
                    let again = self.node(body, turn);
                    self.states[turn] = fork(again);
                    (if min == 0 { turn } else { again }, min.saturating_sub(1))
                };
                (0..required).fold(optional, |rest, _| self.node(body, rest))
            }
        }
    }

    /// Finds the first match that starts at or after `from`, and fills as many slots as it is given.
    pub fn search(&self, text: &str, from: usize, found: &mut [Slot]) -> bool {
        let mut search = Search { states: &self.states, text, visited: vec![0; self.states.len()], tasks: Vec::new() };
        let (mut here, mut next, mut is_found) = (Paths::default(), Paths::default(), false);
        let (width, mut blank) = (found.len(), vec![None; found.len()]);
        let places = text[from..].char_indices().map(|(at, c)| (from + at, Some(c))).chain([(text.len(), None)]);
        for (at, c) in places {
            if !is_found && (at == 0 || self.extent == Extent::Parts) {
                search.follow(self.start, at, &mut blank, &mut here);
            } else if here.states.is_empty() {
                break;
            }
            for (path, state) in here.states.drain(..).enumerate() {
                let slots = &mut here.slots[path * width..][..width];
                let State::Take(class, then) = &self.states[state] else {
                    found.copy_from_slice(slots);
                    is_found = true;
                    break;
                };
                if let Some(c) = c.filter(|&c| classes::contains(class, c)) {
                    search.follow(*then, at + c.len_utf8(), slots, &mut next);
                }
            }
            here.slots.clear();
            std::mem::swap(&mut here, &mut next);
        }
        is_found
    }
}

impl Search<'_> {
    /// Adds the paths from a state up to where they need a character, unless a better one has been there.
    fn follow(&mut self, state: usize, at: usize, slots: &mut [Slot], paths: &mut Paths) {
        self.tasks.push(Task::Visit(state));
        while let Some(task) = self.tasks.pop() {
            let state = match task {
                Task::Visit(state) if std::mem::replace(&mut self.visited[state], at + 1) != at + 1 => state,
                Task::Visit(_) => continue,
                Task::Unmark(slot, earlier) => {
                    slots[slot] = earlier;
                    continue;
                }
            };
            match self.states[state] {
                State::Take(..) | State::Found => {
                    paths.states.push(state);
                    paths.slots.extend_from_slice(slots);
                }
                State::Require(anchor, next) => {
                    self.tasks.extend(anchor.holds(self.text, at).then_some(Task::Visit(next)))
                }
                State::Mark(slot, next) => {
                    if let Some(marked) = slots.get_mut(slot) {
                        self.tasks.push(Task::Unmark(slot, std::mem::replace(marked, NonMaxUsize::new(at))));
                    }
                    self.tasks.push(Task::Visit(next));
                }
                State::Fork(first, second) => self.tasks.extend([Task::Visit(second), Task::Visit(first)]),
            }
        }
    }
}
