use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Schedule, next_tick};

const SECOND: i64 = 1_000_000_000;

fn ticks(written: &str, zone: &str, after: i64) -> impl Iterator<Item = i64> + use<> {
    let (schedule, zone) = (Schedule::parse(written).expect(written), TimeZone::get(zone).unwrap());
    let next = move |&second: &i64| next_tick(&schedule, &zone, second * SECOND).map(|tick| tick / SECOND);
    std::iter::successors(Some(after), next).skip(1)
}

/// The first ticks after a time in UTC, as they are shown in Berlin.
fn in_berlin(written: &str, after: &str, count: usize, format: &str) -> String {
    let after = format!("{after}Z").parse::<Timestamp>().unwrap().as_second();
    let shown =
        |tick| Timestamp::from_second(tick).unwrap().in_tz("Europe/Berlin").unwrap().strftime(format).to_string();
    ticks(written, "Europe/Berlin", after).take(count).map(shown).collect::<Vec<_>>().join(" ")
}

#[test]
fn generated_schedules_tick_when_they_do_in_quartz() {
    let recorded = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded/schedules.tsv");
    let lines = std::fs::read_to_string(std::env::var("WHILST_SCHEDULES").as_deref().unwrap_or(recorded)).unwrap();
    let differs = |line: &str| {
        let [written, zone, after, quartz] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let ours = match Schedule::parse(written) {
            Err(error) if error == "there is no such date" => Vec::new(),
            _ => ticks(written, zone, after.parse().unwrap()).take(6).map(|tick| tick.to_string()).collect(),
        };
        (ours.join(" ") != quartz).then(|| format!("{line}\n    ours: {}", ours.join(" ")))
    };
    let differences: Vec<String> = lines.lines().filter_map(differs).collect();
    assert!(lines.lines().count() > 100 && differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_named_hour_ticks_once_as_the_clocks_change_and_every_hour_keeps_ticking() {
    let (back, forward) = ("2025-10-25T23:45", "2025-03-29T23:45");
    for (written, after, wanted) in [
        ("0 0 2,14 * * ?", back, "02:00CET 14:00CET 02:00CET"),
        ("0 2,14 * * *", back, "02:00CEST 14:00CET 02:00CET"),
        ("0,30 2-3 * * *", back, "02:00CEST 02:30CEST 03:00CET"),
        ("0 0 * * * ?", back, "02:00CEST 02:00CET 03:00CET"),
        ("0 * * * *", back, "02:00CEST 02:00CET 03:00CET"),
        ("*/30 2 * * *", back, "02:00CEST 02:30CEST 02:00CET"),
        ("0 30 2 26 10 ? 2025", "2025-10-26T00:45", "02:30CET"),
        ("0 30 2,14 * * ?", forward, "14:30CEST 02:30CEST 14:30CEST"),
        ("0,30 2,14 * * *", forward, "03:00CEST 14:00CEST 14:30CEST"),
        ("0 2,3 * * *", forward, "03:00CEST 02:00CEST 03:00CEST"),
        ("30 * * * *", forward, "01:30CET 03:30CEST 04:30CEST"),
    ] {
        assert_eq!(in_berlin(written, after, 3, "%H:%M%Z"), wanted, "{written}");
    }
}

#[test]
fn five_fields_name_days_as_unix_does() {
    for (written, wanted) in [
        ("0 0 * * 0", "Sun4 Sun11 Sun18"),
        ("0 0 * * 6-7", "Sat3 Sun4 Sat10"),
        ("0 0 * * sat-mon", "Sat3 Sun4 Mon5"),
        ("0 0 13 * 1", "Mon5 Mon12 Tue13"),
        ("0 0 */2 * 1", "Mon5 Mon19 Mon9"),
        ("@monthly", "Sun1 Sun1 Wed1"),
    ] {
        assert_eq!(in_berlin(written, "2026-01-01T12:00", 3, "%a%-d"), wanted, "{written}");
    }
}

#[test]
fn what_has_no_one_meaning_is_refused() {
    for (written, reason) in [
        ("0 0 8 13 * FRI", "write `?` for one"),
        ("0 0 8 ? * MON-FRI/2", "ignores the step"),
        ("0 0 8 ? * 0", "from 1 to 7"),
        ("0 0 8 31W * ?", "write `LW`"),
        ("0 0 8 L-31 * ?", "`L-30`"),
        ("0 0 8 ? * 6#6", "from 1 to 5"),
        ("0 0 8 30 FEB ?", "no such date"),
        ("0 0/0 * * * ?", "step"),
        ("0 */90 * * * ?", "step"),
        ("0 0 8 * * ? 2030-2025", "backwards"),
        ("0 ? 8 * * *", "no minute"),
        ("0 é * * *", "no hour"),
        ("0 8 * *", "not 4"),
    ] {
        let error = Schedule::parse(written).unwrap_err();
        assert!(error.contains(reason), "{written}: {error}");
    }
}
