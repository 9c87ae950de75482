//! Rows of a columnar input whose entry times are known, so that they are merged without a call to its reader for each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::context::Context;
use super::reader::Reader;

/// The entry time of each waiting row, with its input.
pub type Ready = BinaryHeap<Reverse<(i64, usize)>>;

#[derive(Default)]
pub struct Run {
    pub entries: Vec<i64>,
    /// How many are in the load. The next one waits.
    taken: usize,
    pub part: u32,
}

impl Run {
    /// Whether the row that waits can be taken. The last is left to the reader, which then goes on.
    #[inline]
    pub fn has_more(&self) -> bool {
        self.taken + 1 < self.entries.len()
    }

    fn rest(&self) -> &[i64] {
        &self.entries[self.taken..self.entries.len() - 1]
    }

    /// Tells the reader which rows were taken.
    pub fn end(&mut self, reader: &mut Reader, context: &mut Context) {
        if self.taken > 0 {
            reader.take_ahead(&self.entries[..std::mem::take(&mut self.taken)], context);
        }
        self.entries.clear();
    }
}

/// Adds the parts of up to `room` rows to `order`, from the first input, whose run has more, and from the next if its run
/// has too. It stops before any other input's turn.
pub fn take_rows(runs: &mut [Run], ready: &mut Ready, room: usize, order: &mut Vec<u32>) {
    let Some(Reverse((_, first))) = ready.pop() else { return };
    let second = ready.peek().map(|Reverse((_, input))| *input).filter(|&input| runs[input].has_more());
    if second.is_some() {
        ready.pop();
    }
    let latest = |input| ready.peek().map_or(i64::MAX, |&Reverse((entry, other))| entry - i64::from(other < input));
    if let Some(second) = second {
        let inputs = [first.min(second), first.max(second)];
        let taken = take_in_turn(inputs.map(|input| &runs[input]), inputs.map(latest), room, order);
        inputs.into_iter().zip(taken).for_each(|(input, taken)| runs[input].taken += taken);
    } else {
        let (run, latest) = (&mut runs[first], latest(first));
        let taken = run.rest().iter().take(room).take_while(|&&entry| entry <= latest).count();
        order.resize(order.len() + taken, run.part);
        run.taken += taken;
    }
    for input in second.into_iter().chain([first]) {
        ready.push(Reverse((runs[input].entries[runs[input].taken], input)));
    }
}

/// Gives how many rows it took of each. The first run wins a tie.
fn take_in_turn(runs: [&Run; 2], latest: [i64; 2], room: usize, order: &mut Vec<u32>) -> [usize; 2] {
    let ([ones, others], parts, mut taken) = (runs.map(Run::rest), runs.map(|run| run.part), [0, 0]);
    while let (Some(&one), Some(&other), true) = (ones.get(taken[0]), others.get(taken[1]), taken[0] + taken[1] < room)
    {
        let is_other = other < one;
        if one.min(other) > select_unpredictable(is_other, latest[1], latest[0]) {
            break;
        }
        order.push(select_unpredictable(is_other, parts[1], parts[0]));
        taken = [taken[0] + usize::from(!is_other), taken[1] + usize::from(is_other)];
    }
    taken
}
