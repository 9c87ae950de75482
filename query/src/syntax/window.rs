//! What follows `over`.

use super::ast::{Duration, Expr, ExprKind, Name, Window};
use super::lexer::Kind;
use super::refusal::Parsed;
use super::{Parser, unsupported};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;

const WINDOWS: &str = "write `over window:time( 30s )`, `window:length( 10 )`, `window:batch( 1m )`, \
                       `window:hop( 1h, 5m )` or `window:session( 30m )`";
pub const SESSION: &str = "for the sessions of each key, write \
                           `groupby( Click( $u : user ) over window:session( 30m ); $user : $u; $n : count() )`";
const HOP: &str = "for the last hour, looked at every five minutes, write `window:hop( 1h, 5m )`";

impl Parser<'_> {
    pub fn windows(&mut self, windows: &mut Vec<(Window, Span)>) -> Parsed<()> {
        loop {
            self.skip();
            let start = self.here();
            let window = self.window()?;
            windows.push((window, self.since(start)));
            if !self.at(",") || !self.at_window(1) {
                return Ok(());
            }
        }
    }

    fn at_window(&self, ahead: usize) -> bool {
        let (word, colon) = (self.peek(ahead), self.peek(ahead + 1) == ":");
        (word == "window" && colon) || (word == "distinct" && !colon)
    }

    fn window(&mut self) -> Parsed<Window> {
        if !self.at_window(0) {
            return Err(self.foreign_window());
        }
        if self.eat("distinct") {
            let keyed = !self.token(0).starts_line && self.eat("(");
            return Ok(Window::Distinct(if keyed { self.list(")", Self::expr)? } else { Vec::new() }));
        }
        self.take(2);
        let kind = self.name("`time`, `length`, `batch`, `hop` or `session`")?;
        self.expect("(")?;
        let mut window = match kind.text.as_str() {
            "time" => Window::Time(self.length_without_step()?),
            "batch" => Window::Batch(self.length_without_step()?, self.window_zone()?),
            "hop" => {
                let length = self.duration()?;
                if !self.eat(",") {
                    return Err(self.expected("`,` and a step").with_help(HOP));
                }
                Window::Hop(length, self.duration()?, self.window_zone()?)
            }
            "session" => Window::Session(self.duration()?),
            "length" => Window::Length(self.window_length()?, Vec::new()),
            other => return Err(unsupported(kind.span, &format!("`window:{other}`"), instead_of(other))),
        };
        self.expect(")")?;
        if self.at("by") && self.peek(1) != ":" {
            let Window::Length(_, keys) = &mut window else {
                let help = match window {
                    Window::Session(_) => SESSION,
                    _ => "a window of time is the same for every key: use `groupby` for one result per key",
                };
                return Err(Diagnostic::error(self.here(), "only `window:length` takes `by`").with_help(help));
            };
            *keys = self.window_keys()?;
        }
        Ok(window)
    }

    fn length_without_step(&mut self) -> Parsed<Duration> {
        let length = self.duration()?;
        if self.at(",") && self.kind(1) == Kind::Number {
            return Err(Diagnostic::error(self.here(), "only `window:hop` takes a step").with_help(HOP));
        }
        Ok(length)
    }

    fn window_zone(&mut self) -> Parsed<Option<Name>> {
        self.eat(",").then(|| self.string("a zone, in quotes")).transpose()
    }

    fn window_length(&mut self) -> Parsed<usize> {
        let Some(count) = self.peek(0).parse().ok().filter(|count| (1..=limits::WINDOW_LENGTH).contains(count)) else {
            return Err(self.expected(&format!("a number of events, from 1 to {}", limits::WINDOW_LENGTH)));
        };
        self.skip();
        Ok(count)
    }

    fn window_keys(&mut self) -> Parsed<Vec<Expr>> {
        self.skip();
        if self.peek(1) != ")" && self.eat("(") {
            return self.list(")", Self::expr);
        }
        let mut keys = vec![self.operand_between_conditions()?];
        // A comma may also lead to another window, or to the function of an aggregate.
        while self.at(",")
            && self.kind(1) == Kind::Word
            && !self.peek(1).starts_with('$')
            && !self.at_window(1)
            && (self.token(2).starts_line || !matches!(self.peek(2), "(" | ":" | ":=" | "."))
        {
            self.skip();
            let field = self.take(1);
            keys.push(Expr { kind: ExprKind::Name(field.text), span: field.span });
        }
        Ok(keys)
    }

    pub fn foreign_window(&self) -> Diagnostic {
        Diagnostic::error(self.here(), "a window is not written this way").with_help(WINDOWS)
    }
}

/// The mend for a window that other engines have.
fn instead_of(kind: &str) -> &'static str {
    match kind.to_ascii_lowercase().as_str() {
        "hopping" | "hops" => HOP,
        "sliding" | "slide" => {
            "write `window:time( 1h )` to slide with each event, or `window:hop( 1h, 5m )` to move in steps"
        }
        "tumbling" | "tumble" | "fixed" | "time_batch" | "timebatch" => "write `window:batch( 1h )`",
        "sessions" | "gap" | "idle" => SESSION,
        _ => WINDOWS,
    }
}
