//! What one aggregate function keeps of its members, so that it need not read them again.

use super::ranks::{Multiset, Split, flip};
use super::sum::{ExactSum, Moments, nearest};
use crate::cell::{Cell, canonical};
use crate::evaluate::persist::{Persist, Sink, persist};
use crate::plan::{Function, FunctionKind, Word};
use crate::program::Type;

#[derive(Debug)]
pub struct Running {
    /// How many members gave it a value, and how many of those were NaN.
    count: i64,
    nans: i64,
    summary: Summary,
}

persist!(Running { count, nans, summary });

#[derive(Debug)]
enum Summary {
    Nothing,
    Longs(i128),
    Doubles(ExactSum),
    /// The least or greatest, where no member can leave.
    Best(Option<i64>),
    Values(Multiset),
    Split(Box<Split>),
    Moments(Box<Moments>),
}

impl Running {
    pub fn new(function: &Function, shrinks: bool) -> Running {
        let summary = match function.kind {
            _ if function.reads_members() => Summary::Nothing,
            FunctionKind::Sum | FunctionKind::Average if function.input_type == Type::Double => {
                Summary::Doubles(ExactSum::default())
            }
            FunctionKind::Sum | FunctionKind::Average => Summary::Longs(0),
            FunctionKind::Min | FunctionKind::Max if !shrinks => Summary::Best(None),
            FunctionKind::Min | FunctionKind::Max | FunctionKind::CountDistinct => Summary::Values(Multiset::default()),
            FunctionKind::Percentile(_) => Summary::Split(Box::default()),
            FunctionKind::Variance | FunctionKind::StandardDeviation => Summary::Moments(Box::default()),
            _ => Summary::Nothing,
        };
        Running { count: 0, nans: 0, summary }
    }

    /// Adds a value if `sign` is 1, and takes it out again if it is -1.
    #[inline(always)]
    pub fn add<'p>(&mut self, function: impl FnOnce() -> &'p Function, word: u64, sign: i64) {
        self.count += sign;
        match &mut self.summary {
            Summary::Longs(sum) => *sum += i128::from(word as i64) * i128::from(sign),
            Summary::Doubles(sum) => sum.add(f64::from_bits(word), sign),
            _ => self.add_to_collection(function(), word, sign),
        }
    }

    #[inline(always)]
    pub fn add_from<'p>(
        &mut self,
        row: &[u64],
        input: Option<Word>,
        function: impl FnOnce() -> &'p Function,
        sign: i64,
    ) {
        if let Some(word) = input.and_then(|input| input.read(row)) {
            self.add(function, word, sign);
        }
    }

    #[inline(never)]
    fn add_to_collection(&mut self, function: &Function, word: u64, sign: i64) {
        match &mut self.summary {
            Summary::Nothing => return,
            Summary::Moments(moments) => return moments.add(f64::from_bits(word), sign),
            _ => {}
        }
        let rank = match (&function.input_type, canonical(word), &function.kind) {
            (Type::Double, None, _) => return self.nans += sign,
            (Type::Double, Some(word), FunctionKind::CountDistinct) => word as i64,
            (Type::Double, ..) => flip(word as i64),
            _ => word as i64,
        };
        match (&mut self.summary, &function.kind) {
            (Summary::Best(best), FunctionKind::Min) => *best = Some(best.map_or(rank, |best| best.min(rank))),
            (Summary::Best(best), _) => *best = (*best).max(Some(rank)),
            (Summary::Values(values), _) => values.add(rank, sign),
            (Summary::Split(split), FunctionKind::Percentile(fraction)) => split.add(rank, sign, *fraction),
            _ => {}
        }
    }

    /// `None` if it is undefined.
    #[inline(always)]
    pub fn result(&self, function: &Function) -> Option<Cell> {
        match &self.summary {
            Summary::Doubles(sum) if matches!(function.kind, FunctionKind::Sum) => Some(Some(sum.rounded().to_bits())),
            Summary::Doubles(sum) => (self.count > 0).then(|| Some((sum.rounded() / self.count as f64).to_bits())),
            _ => self.other_result(function),
        }
    }

    #[inline(never)]
    fn other_result(&self, function: &Function) -> Option<Cell> {
        let (count, double) = (self.count as f64, |number: f64| Some(Some(number.to_bits())));
        let ranked = |rank: Option<i64>| {
            Some(Some(if function.input_type == Type::Double { flip(rank?) } else { rank? } as u64))
        };
        match (&self.summary, &function.kind) {
            (Summary::Nothing, _) => Some(Some(self.count as u64)),
            (Summary::Longs(sum), FunctionKind::Sum) => Some(i64::try_from(*sum).ok().map(|sum| sum as u64)),
            (Summary::Values(values), FunctionKind::CountDistinct) => {
                Some(Some(values.distinct() as u64 + u64::from(self.nans > 0)))
            }
            _ if self.count == 0 => None,
            _ if self.nans > 0 => double(f64::NAN),
            (Summary::Longs(sum), _) => double(nearest(*sum) / count),
            (Summary::Best(best), _) => ranked(*best),
            (Summary::Values(values), FunctionKind::Min) => ranked(values.least()),
            (Summary::Values(values), _) => ranked(values.greatest()),
            (Summary::Split(split), FunctionKind::Percentile(fraction)) => double(split.percentile(*fraction)?),
            (Summary::Split(_) | Summary::Doubles(_), _) => None,
            (Summary::Moments(moments), FunctionKind::Variance) => double(moments.variance(count)),
            (Summary::Moments(moments), _) => double(moments.variance(count).sqrt()),
        }
    }
}

impl Persist for Summary {
    fn save(&self, sink: &mut impl Sink) {
        fn tagged(tag: u64, value: &impl Persist, sink: &mut impl Sink) {
            tag.save(sink);
            value.save(sink);
        }
        match self {
            Summary::Nothing => 0u64.save(sink),
            Summary::Longs(sum) => tagged(1, sum, sink),
            Summary::Doubles(sum) => tagged(2, sum, sink),
            Summary::Best(best) => tagged(3, best, sink),
            Summary::Values(values) => tagged(4, values, sink),
            Summary::Split(split) => tagged(5, split, sink),
            Summary::Moments(moments) => tagged(6, moments, sink),
        }
    }

    fn load(words: &mut &[u64]) -> Option<Self> {
        match u64::load(words)? {
            0 => Some(Summary::Nothing),
            1 => Persist::load(words).map(Summary::Longs),
            2 => Persist::load(words).map(Summary::Doubles),
            3 => Persist::load(words).map(Summary::Best),
            4 => Persist::load(words).map(Summary::Values),
            5 => Persist::load(words).map(Summary::Split),
            6 => Persist::load(words).map(Summary::Moments),
            _ => None,
        }
    }
}
