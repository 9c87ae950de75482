//! What follows `over`.

use whilst_storage::model::Extent;

use super::annotation::zone_named;
use super::findings::Checked;
use super::scope::Checker;
use super::term::node;
use crate::diagnostic::{Diagnostic, Span};
use crate::limits;
use crate::program::{Expr, ExprKind, Part, Reads, Rule, Slot, Type, Window};
use crate::syntax::ast::{self, Duration};
use crate::syntax::show_duration;
use crate::types::type_of;

impl Checker<'_> {
    /// A session window is none of its pattern's: it is left for the aggregate around that.
    pub fn window(&mut self, written: &ast::Window, slot: Slot, span: Span) -> Checked<Option<Window>> {
        let def = self.catalog.def(self.patterns[slot].type_id);
        if !def.is_event() {
            return Err(Diagnostic::error(span, format!("{} is a fact type, and only events have windows", def.name))
                .with_help(format!("add `@role( event )` to {}", def.name)));
        }
        Ok(Some(match written {
            ast::Window::Session(gap) => {
                let gap = self.window_size(gap)?;
                self.sessions.push((slot, gap, span));
                return Ok(None);
            }
            ast::Window::Time(length) => Window::Time(self.window_size(length)?),
            ast::Window::Length(count, keys) => Window::Length { count: *count, by: self.window_keys(keys, slot)? },
            ast::Window::Distinct(keys) if keys.is_empty() => {
                Window::Length { count: 1, by: self.contents(slot, span)? }
            }
            ast::Window::Distinct(keys) => Window::Length { count: 1, by: self.window_keys(keys, slot)? },
            ast::Window::Batch(length, zone) => {
                let length = self.window_size(length)?;
                Window::Tumbling { length, step: length, zone: zone.as_ref().map(zone_named).transpose()? }
            }
            ast::Window::Hop(length, step, zone) => {
                let (length, step) = (self.window_size(length)?, self.window_size(step)?);
                if (length - 1) / step >= limits::HOPS {
                    let message = format!("a hopping window is at most {} steps long", limits::HOPS);
                    return Err(Diagnostic::error(span, message)
                        .with_help("take a longer step, or `window:time` to slide with each event"));
                }
                if step > length {
                    let help = format!(
                        "the length comes first: `window:hop( {}, {} )`",
                        show_duration(step),
                        show_duration(length)
                    );
                    self.warn(span, "this step is longer than its window, so the events in between are in none", help);
                }
                Window::Tumbling { length, step, zone: zone.as_ref().map(zone_named).transpose()? }
            }
        }))
    }

    fn window_size(&mut self, length: &Duration) -> Checked<i64> {
        if length.nanos <= 0 {
            return Err(Diagnostic::error(length.span, "a window must be longer than zero"));
        }
        if !length.has_unit {
            let millis = length.nanos / 1_000_000;
            let help = format!("write `{millis}ms` or `{millis}s`; for a number of events, use `window:length`");
            let slip = Diagnostic::mistake(length.span, "this window's size has no unit, so it is in milliseconds");
            // Whoever counts milliseconds writes thousands of them.
            self.findings.warnings.push(slip.with_help(help).sure_if(millis < 1_000));
        }
        Ok(length.nanos)
    }

    fn window_keys(&mut self, written: &[ast::Expr], slot: Slot) -> Checked<Vec<Expr>> {
        let mut keys = Vec::new();
        for key in self.exprs(written)? {
            if !Reads::of(&key.expr).is_only(slot) {
                return Err(Diagnostic::error(key.span(), "the key of a window can read only its own event")
                    .with_help("name a field of this pattern"));
            }
            keys.push(self.key(key)?);
        }
        Ok(keys)
    }

    /// Every field but those that hold the event's time.
    fn contents(&mut self, slot: Slot, span: Span) -> Checked<Vec<Expr>> {
        let type_id = self.patterns[slot].type_id;
        let def = self.catalog.def(type_id);
        self.spend(def.fields.len(), span)?;
        let is_time =
            |index| def.timestamp == Some(index) || [Extent::Duration(index), Extent::End(index)].contains(&def.extent);
        let row = node(ExprKind::Row(slot), Type::Record(type_id), span);
        let fields = (0..def.fields.len()).filter(|&index| !is_time(index));
        Ok(fields
            .map(|index| self.part(row.clone(), Part::Field(index), type_of(&def.fields[index].ty), span).by_value())
            .collect())
    }
}

pub fn refuse_unlike_tumbling(rule: &Rule) -> Checked<()> {
    let mut batches = rule.tumbling_windows();
    let Some((first, _)) = batches.next() else { return Ok(()) };
    let Some((_, span)) = batches.find(|(other, _)| *other != first) else { return Ok(()) };
    Err(Diagnostic::error(span, "the batch and hopping windows of one rule must have the same length, step and zone")
        .with_help("a rule is looked at when its window ends: use one rule for each length"))
}
