//! The functions of an aggregate, such as `sum` and `rate`.

use std::sync::Arc;

use whilst_storage::model::Arrives;

use super::building::{Building, list_of, of};
use crate::check::builtins::{FUNCTIONS, internal};
use crate::check::convert::to_double;
use crate::check::findings::Checked;
use crate::check::scope::Checker;
use crate::check::term::{self, Term, node};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::program::{
    AggregateFunction as Function, Arithmetic, Condition, Expr, ExprKind, Members, Part, Slot, Type, Window,
};
use crate::syntax::ast::{self, Name};

impl Checker<'_> {
    pub(super) fn aggregate_call(&mut self, building: &mut Building, call: &ast::AggregateCall) -> Checked<Term> {
        let (name, span) = (call.function.text.as_str(), call.function.span);
        let plugin = self.plugins.aggregates.iter().find(|plugin| plugin.name == name);
        // Drools' own names for these functions of decimals.
        let of_decimals = name.strip_suffix("BD").filter(|it| ["sum", "average", "min", "max"].contains(it));
        let name = of_decimals.filter(|_| plugin.is_none()).unwrap_or(name);
        if plugin.is_none() && !FUNCTIONS.contains(&name) {
            return Err(self.unknown_aggregate(&call.function));
        }
        let (argument, fraction) = match (name, call.arguments.as_slice()) {
            ("count", []) if plugin.is_none() => {
                return Ok(self.add_call(building, Function::Count, None, of(Type::Long, span)));
            }
            ("percentile", [argument, rank]) if plugin.is_none() => (argument, self.fraction(rank)?),
            ("rate", []) if plugin.is_none() => return self.frequency(building, span),
            ("ewma", [argument, weight]) if plugin.is_none() => (argument, self.weight(weight)?),
            ("ewma", _) if plugin.is_none() => {
                return Err(Diagnostic::error(span, "`ewma` takes a value and the weight of the newest")
                    .with_help("write `ewma( $x, 0.2 )`"));
            }
            ("percentile", _) if plugin.is_none() => {
                return Err(Diagnostic::error(span, "`percentile` takes a value and a rank")
                    .with_help("write `percentile( $x, 95 )`"));
            }
            (_, [argument]) => (argument, 0.5),
            _ => {
                return Err(Diagnostic::error(span, format!("`{name}` takes one value"))
                    .with_help(format!("write `{name}( $x )`")));
            }
        };
        let mut inputs = self.of_members(building, argument)?;
        self.refuse_quotient(&inputs[0].expr, Some(argument.span));
        if let Some(plugin) = plugin {
            let inputs = inputs.into_iter().map(|input| self.coerce(input, &plugin.parameter).map(Term::from));
            let (inputs, result) = (inputs.collect::<Checked<_>>()?, of(plugin.result.clone(), span));
            return Ok(self.add_call(building, Function::Plugin(Arc::clone(plugin)), Some(inputs), result));
        }
        if of_decimals.is_some() {
            inputs =
                inputs.into_iter().map(|it| self.coerce(it, &Type::Decimal).map(Term::from)).collect::<Checked<_>>()?;
        }
        let (function, result) = self.built_in_aggregate((name, span), &inputs[0], fraction)?;
        match function {
            // What is never null counts every member.
            Function::Count if inputs.iter().all(is_never_null) => {
                return Ok(self.add_call(building, function, None, result));
            }
            Function::Count if *inputs[0].ty() == Type::Boolean => {
                let help = "for those that are true write `sum( test ? 1 : 0 )`, or put the test in the pattern";
                self.mistake(argument.span, "`count` counts false as well as true", help);
            }
            Function::Increase => return self.rate(building, inputs, span),
            Function::CountDistinct | Function::Changes => {
                inputs = inputs.into_iter().map(|input| self.key(input).map(Term::from)).collect::<Checked<_>>()?;
            }
            Function::CollectSet => inputs = inputs.into_iter().map(|input| input.expr.by_value().into()).collect(),
            Function::Variance | Function::StandardDeviation | Function::Percentile(_) | Function::Ewma(_) => {
                inputs = inputs.into_iter().map(|input| to_double(input.expr).into()).collect();
            }
            _ => {}
        }
        Ok(self.add_call(building, function, Some(inputs), result))
    }

    /// `rate()`: the number of members, for each second of their window.
    fn frequency(&mut self, building: &mut Building, span: Span) -> Checked<Term> {
        let window = |slot: Slot| self.patterns[slot].windows.iter().filter_map(Window::duration).min();
        let longest = |members: &Members| members.conditions.iter().filter_map(|it| window(it.slot()?)).max();
        let lengths: Vec<_> = building.aggregate.alternatives.iter().map(longest).collect();
        let Some(length) = lengths[0].filter(|_| lengths.iter().all(|other| *other == lengths[0])) else {
            return Err(Diagnostic::error(span, "`rate()` needs a window of one length in time to divide by")
                .with_help("add `over window:time( 1m )`; for how fast a counter grows, write `rate( $counter )`"));
        };
        let count = self.add_call(building, Function::Count, None, of(Type::Long, span));
        Ok(quotient(to_double(count.expr), term::double(length as f64 / 1e9, span), span).into())
    }

    /// `rate( x )`: a counter's increase, for each second between its first and its last value.
    fn rate(&mut self, building: &mut Building, counters: Vec<Term>, span: Span) -> Checked<Term> {
        let time = |(members, counter): (&Members, &Term)| {
            let def = |slot: Slot| self.catalog.def(self.patterns[slot].type_id);
            let slot = members.conditions.iter().filter_map(Condition::slot).find(|&slot| def(slot).is_event())?;
            let entry = if def(slot).arrives == Arrives::End { Part::End } else { Part::Start };
            let time = node(ExprKind::Read(slot, entry), Type::Date, span);
            Some(Term::from(term::choose(term::is_null(counter.expr.clone(), span), of(Type::Date, span).expr, time)))
        };
        let Some(times) = building.aggregate.alternatives.iter().zip(&counters).map(time).collect::<Option<Vec<_>>>()
        else {
            return Err(Diagnostic::error(span, "`rate` needs the times of events, and these members have none")
                .with_help("give the aggregate a pattern for a type with `@role( event )`"));
        };
        let counters = counters.into_iter().map(|counter| to_double(counter.expr).into()).collect();
        let increase = self.add_call(building, Function::Increase, Some(counters), of(Type::Double, span));
        let ends = [Function::Last, Function::First]
            .map(|end| self.add_call(building, end, Some(times.clone()), of(Type::Date, span)).expr);
        let seconds = quotient(internal("#between", ends.into(), span), term::double(1e3, span), span);
        let rate = quotient(increase.expr, seconds, span);
        building.tests.push(term::not(term::is_null(rate.clone(), span)));
        Ok(rate.into())
    }

    /// One of [`FUNCTIONS`], and what its result is like.
    fn built_in_aggregate(&self, (word, span): (&str, Span), input: &Term, fraction: f64) -> Checked<(Function, Term)> {
        let same = input.like(of(input.ty().clone(), span).expr);
        let is_ordered =
            input.is_amount() || (matches!(input.ty(), Type::Date | Type::String) && input.enumeration.is_none());
        let refused = |wanted: &str| {
            let error = Diagnostic::error(input.span(), format!("`{word}` takes {wanted}, not {}", self.show(input)));
            Err(match input.ty() {
                Type::Record(_) => error.with_help("name one of its fields"),
                Type::Boolean => error.with_help("count what is true with `$flag ? 1 : 0`"),
                Type::Date => error.with_help("`.getTime()` gives a date's milliseconds"),
                Type::String if input.enumeration.is_some() => error.with_help("`.ordinal()` gives a value's place"),
                _ => error,
            })
        };
        Ok(match word {
            "count" => (Function::Count, of(Type::Long, span)),
            "countDistinct" => (Function::CountDistinct, of(Type::Long, span)),
            "first" => (Function::First, same),
            "last" => (Function::Last, same),
            "previous" => (Function::Previous, same),
            "changes" => (Function::Changes, of(Type::Long, span)),
            "collectList" => (Function::CollectList, list_of(input)?),
            "collectSet" => (Function::CollectSet, list_of(input)?),
            "min" | "max" if !is_ordered => return refused("numbers, dates or strings"),
            "min" => (Function::Min, same),
            "max" => (Function::Max, same),
            _ if !input.is_amount() => return refused("numbers"),
            "sum" => (Function::Sum, same),
            "average" if *input.ty() == Type::Decimal => (Function::Average, same),
            "average" => (Function::Average, input.like(of(Type::Double, span).expr)),
            "ewma" => (Function::Ewma(fraction), input.like(of(Type::Double, span).expr)),
            "rate" => (Function::Increase, of(Type::Double, span)),
            "variance" => (Function::Variance, of(Type::Double, span)),
            "standardDeviation" => (Function::StandardDeviation, of(Type::Double, span)),
            _ => (Function::Percentile(fraction), input.like(of(Type::Double, span).expr)),
        })
    }

    fn fraction(&mut self, written: &ast::Expr) -> Checked<f64> {
        let rank = self.expr(written)?.expr.number().unwrap_or(f64::NAN);
        if !(0.0..=100.0).contains(&rank) {
            return Err(Diagnostic::error(written.span, "the rank of a percentile is a number from 0 to 100"));
        }
        if rank > 0.0 && rank < 1.0 {
            let help = "a rank runs from 0 to 100: the 95th percentile is `95`, and the 0.1th is `percentile( -$x, 99.9 )` negated";
            self.mistake(written.span, "this rank is below the first percentile", help);
        }
        Ok(rank / 100.0)
    }

    fn weight(&mut self, written: &ast::Expr) -> Checked<f64> {
        let weight = self.expr(written)?.expr.number().filter(|weight| (limits::LEAST_WEIGHT..=1.0).contains(weight));
        weight.ok_or_else(|| {
            let message = format!("the weight of `ewma` is a number from {} to 1", limits::LEAST_WEIGHT);
            Diagnostic::error(written.span, message).with_help(
                "it is the share of the newest value: for a span of n values, 2 / ( n + 1 ), such as `0.2` for 9",
            )
        })
    }

    fn unknown_aggregate(&self, name: &Name) -> Diagnostic {
        let error = Diagnostic::error(name.span, format!("there is no aggregate function `{}`", name.text));
        let word = match name.text.to_ascii_lowercase().as_str() {
            "avg" | "mean" => "average",
            "stddev" | "stdev" | "std" => "standardDeviation",
            "var" => "variance",
            "quantile" => "percentile",
            "lag" | "prev" | "prior" => "previous",
            "ema" | "ewm" | "ewa" => "ewma",
            "flaps" | "transitions" | "countchanges" => "changes",
            "start" | "end" | "sessionstart" | "sessionend" | "duration" => {
                return error
                    .with_help("bind the events' time, `$t : ts`, and write `$start : min( $t ), $end : max( $t )`");
            }
            "irate" | "persecond" => "rate",
            "delta" | "diff" | "deriv" | "derivative" => {
                return error.with_help(
                    "subtract `first( $x )` or `previous( $x )` from `last( $x )`; for a counter, write `rate( $x )`",
                );
            }
            _ => &name.text,
        };
        let plugged_in = self.plugins.aggregates.iter().map(|plugin| plugin.name.as_str());
        error
            .suggest(word, FUNCTIONS.into_iter().chain(plugged_in))
            .or_help(format!("there are {}", FUNCTIONS.join(", ")))
    }
}

fn quotient(dividend: Expr, divisor: Expr, span: Span) -> Expr {
    node(ExprKind::Arithmetic(Arithmetic::Divide, Box::new(dividend), Box::new(divisor)), Type::Double, span)
}

fn is_never_null(term: &Term) -> bool {
    matches!(term.expr.kind, ExprKind::Row(_) | ExprKind::Literal(_)) && !term.is_null()
}
