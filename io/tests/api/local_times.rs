//! Local times through a change of the clocks, and times without a year.

use serde_json::json;
use whilst::Timestamp;

use crate::inference::Loader;

fn berlin() -> Loader {
    Loader::declared(r#"@role(event) @timestamp(ts) ts : Date @zone("Europe/Berlin")"#)
}

/// A file with these times of the night in which 02:00 to 03:00 comes twice.
fn night(times: &str) -> String {
    times.split(' ').fold("ts\n".to_owned(), |text, time| format!("{text}2025-10-26 {time}\n"))
}

fn clocks(loader: &Loader) -> String {
    let times = loader.column("ts");
    times.as_array().unwrap().iter().map(|time| &time.as_str().unwrap()[11..16]).collect::<Vec<_>>().join(" ")
}

#[test]
fn times_in_order_stay_in_order_through_the_repeated_hour() {
    for (local, utc) in [
        ("01:50 02:10 02:50 02:10 02:50 03:10", "23:50 00:10 00:50 01:10 01:50 02:10"),
        ("02:10 02:30 02:20", "00:10 00:30 01:20"),
        ("01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"),
        ("01:00 01:00 02:00 02:00 02:00 02:00 03:00", "23:00 23:00 00:00 00:00 01:00 01:00 02:00"),
        ("03:10 02:50 02:10 02:50 02:10 01:50", "02:10 01:50 01:10 00:50 00:10 23:50"),
        ("02:30 02:31 02:30:50 02:59:59 02:00:01 02:59:58 02:01", "00:30 00:31 00:30 00:59 01:00 00:59 01:01"),
        ("01:30 02:30 02:10 03:30 01:30 02:30 02:10", "23:30 00:30 01:10 02:30 23:30 00:30 01:10"),
    ] {
        assert_eq!(clocks(berlin().load(&night(local))), utc, "{local}");
    }
}

#[test]
fn a_file_that_is_taken_up_in_the_repeated_hour_is_read_as_if_in_one_go() {
    let (times, loader) = (["01:50", "02:10", "02:50", "02:10", "02:50", "03:10"], berlin());
    for count in 1..=times.len() {
        loader.load(&night(&times[..count].join(" ")));
    }
    assert_eq!(clocks(&loader), "23:50 00:10 00:50 01:10 01:50 02:10");
}

#[test]
fn an_abbreviation_is_read_under_a_zone() {
    let zoned = |format| Loader::declared(&format!(r#"ts : Date @zone("America/New_York") {format}"#));
    let text =
        "ts\n2025-11-02 01:30:00 EST\n2025-11-02 01:30:00 EDT\n2025-07-02 09:00:00 EST\n2025-07-02 09:00:00 UTC\n";
    for format in ["", r#"@format("%F %T %Z")"#] {
        assert_eq!(clocks(zoned(format).load(text)), "06:30 05:30 14:00 09:00");
        assert!(zoned(format).refusal("ts\n2025-07-02 09:00:00 PDT\n").contains("has no PDT"));
    }
    let date = zoned(r#"@format("%a %b %e %T %Z %Y")"#);
    assert_eq!(date.load("ts\nWed Jul  2 09:00:00 EDT 2025\n").column("ts"), json!(["2025-07-02T13:00:00Z"]));
    assert!(Loader::declared("ts : Date").refusal(text).contains("@zone"));
}

#[test]
fn a_log_without_years_crosses_new_year() {
    let months = ["Oct", "Nov", "Dec", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov"];
    let lines: Vec<String> = months.iter().map(|month| format!("{month} 15 09:00:00\n")).collect();
    for format in ["", r#"@format("%b %e %T")"#] {
        let loader = Loader::declared(&format!("ts : Date {format}"));
        let times = loader.load(&format!("ts\n{}", lines.concat())).column("ts");
        let times: Vec<&str> = times.as_array().unwrap().iter().map(|time| time.as_str().unwrap()).collect();
        assert!(times.is_sorted_by(|one, next| one < next), "{times:?}");
        assert!(times[12] < Timestamp::now().to_string().as_str(), "{times:?}");
    }
}
