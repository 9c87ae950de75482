//! The attributes of a rule, timers among them.

use croner::parser::CronParser;
use jiff::tz::TimeZone;

use super::Checked;
use super::annotation::zone_named;
use crate::diagnostic::Diagnostic;
use crate::program::{Rule, Timer};
use crate::syntax::ast::{Attribute, Duration, Name};

/// Gives whether the rule is enabled. Its own attributes override the file's.
pub fn apply_attributes(rule: &mut Rule, of_file: &[Attribute], own: &[Attribute]) -> Checked<bool> {
    let mut enabled = true;
    for attribute in of_file.iter().chain(own) {
        match attribute {
            Attribute::Salience(salience) => rule.salience = *salience,
            Attribute::NoLoop(on) => rule.no_loop = *on,
            Attribute::Enabled(on) => enabled = *on,
            Attribute::Interval { delay, period } => {
                // As in Drools, a period of zero is none.
                let period = period.as_ref().map(not_negative).transpose()?.filter(|nanos| *nanos > 0);
                rule.timer = Some(Timer::Interval { delay: not_negative(delay)?, period });
            }
            Attribute::Cron { schedule, zone } => rule.timer = Some(cron(schedule, zone.as_ref())?),
            Attribute::Once(_) | Attribute::Cooldown(..) => {}
        }
    }
    Ok(enabled)
}

pub fn not_negative(duration: &Duration) -> Checked<i64> {
    if duration.nanos < 0 {
        return Err(Diagnostic::error(duration.span, "this duration cannot be negative"));
    }
    Ok(duration.nanos)
}

/// Five fields are Unix cron. Six or seven are Quartz, which Drools uses: seconds come first, and Sunday is 1.
fn cron(schedule: &Name, zone: Option<&Name>) -> Checked<Timer> {
    let is_quartz = schedule.text.split_whitespace().count() > 5;
    let parser = CronParser::builder().alternative_weekdays(is_quartz).sloppy_ranges(true).build();
    let parsed = match schedule.text.is_ascii() {
        true => parser.parse(&schedule.text).map_err(|error| error.to_string()),
        false => Err("it has a character that is not ASCII".to_owned()),
    };
    let parsed = parsed.map_err(|reason| {
        Diagnostic::error(schedule.span, format!("this cron expression is wrong: {reason}"))
            .with_help("the fields are second, minute, hour, day, month and weekday, as in `0 0/15 * * * ?`")
    })?;
    Ok(Timer::Cron { schedule: Box::new(parsed), zone: zone.map_or(Ok(TimeZone::UTC), zone_named)? })
}
