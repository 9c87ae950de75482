//! What may happen to a followed log, one thing at a time.

use std::fs;

use whilst_io::{ErrorKind, Options};

use crate::scene::{HIT, Scene, csv, gzip, json};

const LOG: &str = "app.log";

const DATED: &str =
    r#"declare Hit @role(event) @timestamp(ts)  ts : Date  n : long @source("message") @extract("(\\d+)") end"#;

fn dated(numbers: impl IntoIterator<Item = i64>) -> String {
    numbers.into_iter().map(|n| format!("2026-03-02 09:00:{n:02} INFO {n} token=abc{n}\n")).collect()
}

fn upto(last: i64) -> Vec<i64> {
    (1..=last).collect()
}

#[test]
fn old_files_from_before_are_left_alone_and_one_that_was_empty_is_not() {
    let here = Scene::new(HIT);
    here.write("app.log.1", json([99])).write(LOG, "").visit(LOG, 0).unwrap();
    here.rename("app.log.1", "app.log.2").append(LOG, json([1])).rename(LOG, "app.log.1");
    here.write(LOG, json([2])).write("app-2.log", json([98])).write("app.log.bak", json([97]));
    assert_eq!(here.visit(LOG, 2).unwrap(), upto(2));
}

#[test]
fn old_files_are_found_in_another_folder_or_under_another_name() {
    for [older, newer] in [["old/app.log.2", "old/app.log.1"], ["app_1_done.txt", "app_2_done.txt"]] {
        let here = Scene::new(HIT);
        fs::create_dir(here.path("old")).unwrap();
        here.write(LOG, json([1])).visit(LOG, 1).unwrap();
        here.append(LOG, json([2])).rename(LOG, older).write(newer, json([3])).write(LOG, json([4]));
        assert_eq!(here.visit(LOG, 4).unwrap(), upto(4));
    }
}

#[test]
fn old_files_are_found_in_the_folders_of_later_dates_but_not_of_other_writers() {
    let here = Scene::new(HIT);
    for folder in ["2026-12", "2027-01", "old/2027/01", "old/2028/02", "host1", "host2"] {
        fs::create_dir_all(here.path(folder)).unwrap();
    }
    here.write(LOG, json([1])).visit(LOG, 1).unwrap();
    here.append(LOG, json([2])).rename(LOG, "2026-12/app-12-31-2026-1.log");
    here.write("2027-01/app-01-01-2027-1.log.gz", gzip(json([3]).as_bytes())).write(LOG, json([4]));
    assert_eq!(here.visit(LOG, 4).unwrap(), upto(4));

    here.rename(LOG, "host1/app.log.1").write("host2/app.log.1", json([99])).write(LOG, json([5]));
    let mut feed = here.follow(&[LOG]);
    assert_eq!(here.read(&mut feed, 5).unwrap(), upto(5));

    here.rename(LOG, "old/2027/01/app.log").write(LOG, json([6])).read(&mut feed, 6).unwrap();
    drop(feed);
    here.append(LOG, json([7])).rename(LOG, "old/2028/02/app.log").write(LOG, json([8]));
    assert_eq!(here.visit(LOG, 8).unwrap(), upto(8));
}

#[cfg(target_os = "linux")]
#[test]
fn a_log_that_is_moved_far_away_is_read_on_there() {
    let (here, there) = (Scene::new(HIT), Scene::new(HIT));
    let mut feed = here.write(LOG, json([1])).follow(&[LOG]);
    here.read(&mut feed, 1).unwrap();
    fs::rename(here.path(LOG), there.path("app.log.1")).unwrap();
    here.write(LOG, json([2])).read(&mut feed, 2).unwrap();
    there.append("app.log.1", json([3]));
    assert_eq!(here.read(&mut feed, 3).unwrap(), upto(3));
}

#[test]
fn the_last_entry_of_a_log_that_is_deleted_or_emptied_is_kept() {
    for is_deleted in [true, false] {
        let here = Scene::new(DATED);
        let mut feed = here.write(LOG, dated(1..=2)).follow(&[LOG]);
        here.read(&mut feed, 2).unwrap();
        here.append(LOG, dated(3..=4)).read(&mut feed, 3).unwrap();
        if is_deleted {
            fs::remove_file(here.path(LOG)).unwrap();
        }
        assert_eq!(here.write(LOG, dated(5..=6)).read(&mut feed, 6).unwrap(), upto(6));
    }
}

#[test]
fn a_glob_finishes_a_log_that_was_rotated_out_of_it() {
    let here = Scene::new(HIT);
    here.write(LOG, json([1])).write("other.log.1", json([99])).visit("*.log", 1).unwrap();
    here.append(LOG, json([2])).rename(LOG, "app.log.1");
    let mut feed = here.follow(&["*.log"]);
    assert_eq!(here.read(&mut feed, 2).unwrap(), upto(2));
    assert_eq!(here.write(LOG, json([3])).read(&mut feed, 3).unwrap(), upto(3));
}

#[test]
fn an_old_file_that_cannot_be_unpacked_is_a_gap_once() {
    let here = Scene::new(HIT);
    here.write(LOG, json([1])).visit(LOG, 1).unwrap();
    here.rename(LOG, "app.log.2").write("app.log.1.bz2", b"BZh91AY&SY\0\0\0\0").write(LOG, json([2]));
    let error = here.visit(LOG, 2).unwrap_err();
    assert!(error.kind() == ErrorKind::Gap && error.to_string().contains("app.log.1.bz2"), "{error}");
    assert_eq!(here.visit(LOG, 2).unwrap(), upto(2));
}

#[test]
fn an_edit_between_dated_rows_is_an_error_once_and_doubles_nothing() {
    for (last, is_rotated) in [(4, false), (50, false), (50, true)] {
        let here = Scene::new(DATED);
        let mut feed = here.write(LOG, dated(1..=last)).follow(&[LOG]);
        here.read(&mut feed, last as usize).unwrap();
        here.write("edited", dated(1..=last + 1).replace("abc2\n", "REDACTED\n"));
        if is_rotated {
            drop(feed);
            here.rename("edited", "app.log.1").write(LOG, "");
            feed = here.follow(&[LOG]);
        } else {
            here.rename("edited", LOG);
        }
        assert_eq!(here.read(&mut feed, 99).unwrap_err().kind(), ErrorKind::Changed);
        assert_eq!(here.append(LOG, dated([last + 2])).visit(LOG, last as usize + 2).unwrap(), upto(last + 2));
    }
}

#[test]
fn a_log_that_is_trimmed_or_loses_lines_or_is_edited_throughout_goes_on_where_it_was() {
    let edits = [
        dated([1, 2, 4, 5, 6, 7]),
        dated([1, 2, 3, 4, 5, 7]),
        dated(4..=7),
        dated(1..=7).replace("abc", "xxxx"),
        dated(1..=7).replace("abc1\n", "x\n"),
        dated(1..=7).replace("abc6\n", "x\n"),
        dated([1, 2, 2, 3, 4, 5, 6, 7]),
    ];
    for (edited, is_running) in edits.iter().flat_map(|edited| [(edited, true), (edited, false)]) {
        let here = Scene::new(DATED);
        let mut feed = here.write(LOG, dated(1..=6)).follow(&[LOG]);
        here.read(&mut feed, 6).unwrap();
        here.write("edited", edited).rename("edited", LOG);
        if !is_running {
            feed = here.follow(&[LOG]);
        }
        let kind = if edited.contains(&dated([6])) { ErrorKind::Changed } else { ErrorKind::Gap };
        assert_eq!(here.read(&mut feed, 99).unwrap_err().kind(), kind, "{edited}");
        assert_eq!(here.append(LOG, dated([8])).visit(LOG, 8).unwrap(), upto(8), "{edited}");
    }
}

#[test]
fn the_next_file_is_no_edit_although_it_begins_with_late_rows() {
    for is_kept in [true, false] {
        let here = Scene::new(DATED);
        let mut feed = here.write(LOG, dated([1, 4])).follow(&[LOG]);
        here.read(&mut feed, 2).unwrap();
        if is_kept {
            here.rename(LOG, "app.log.1");
        }
        here.write("new", dated([2, 3, 5])).rename("new", LOG);
        assert_eq!(here.read(&mut feed, 5).unwrap(), upto(5));
    }
}

#[test]
fn an_edit_that_keeps_a_backup_or_drops_a_line_doubles_nothing() {
    let here = Scene::new(DATED);
    let mut feed = here.write(LOG, dated(1..=4)).follow(&[LOG]);
    here.read(&mut feed, 4).unwrap();
    let edited = dated(1..=5).replace("abc2\n", "REDACTED\n");
    here.write("edited", &edited).rename(LOG, "app.log.bak").rename("edited", LOG);
    assert_eq!(here.read(&mut feed, 5).unwrap(), upto(5));
    here.write("edited", edited.replace(&dated([3]), "")).rename("edited", LOG);
    assert_eq!((here.read(&mut feed, 99).unwrap_err().kind(), here.numbers().len()), (ErrorKind::Changed, 5));
}

#[test]
fn a_log_that_came_under_a_glob_and_was_rotated_while_it_was_down_is_read_whole() {
    let here = Scene::new(HIT);
    here.write("app.log.1", json([9])).write(LOG, json([1])).visit("*.log", 1).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(20));
    here.write("new.log.1", json([2])).write("new.log", json([3]));
    assert_eq!(here.visit("*.log", 3).unwrap(), upto(3));
}

#[cfg(target_os = "linux")]
#[test]
fn half_a_line_in_an_old_file_waits_for_as_long_as_its_writer_is_there() {
    use std::io::Write;
    let here = Scene::new(HIT);
    let mut writer = fs::File::create(here.path(LOG)).unwrap();
    writer.write_all(b"kind,n\nrow,1\nrow,3").unwrap();
    let mut feed = here.follow(&[LOG]);
    here.read(&mut feed, 1).unwrap();
    here.rename(LOG, "app.log.1").write(LOG, "kind,n\nrow,2\n").read(&mut feed, 2).unwrap();
    for _ in 0..35 {
        feed.step(std::time::Duration::ZERO).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert_eq!(here.append(LOG, "row,4\n").read(&mut feed, 3).unwrap(), [1, 2, 4]);
    writer.write_all(b"45\n").unwrap();
    assert_eq!(here.read(&mut feed, 4).unwrap(), [1, 2, 4, 345]);
}

#[test]
fn half_an_archive_beside_its_plain_file_holds_nothing_up() {
    let (here, packed) = (Scene::new(HIT), gzip(json(1..=2).as_bytes()));
    here.write(LOG, json(1..=2)).visit("app.log*", 2).unwrap();
    here.rename(LOG, "app.log.1").write("app.log.1.gz", &packed[..packed.len() - 9]).write(LOG, json([3]));
    assert_eq!(here.visit("app.log*", 3).unwrap(), upto(3));
}

#[test]
fn a_stray_line_of_a_trace_keeps_no_other_rejected_row_from_being_mended() {
    let here = Scene::new(DATED);
    here.write(LOG, dated(1..=2)).visit(LOG, 2).unwrap();
    here.append(LOG, format!("java.io.IOException\n{}", dated([3]))).visit(LOG, 3).unwrap();
    let rejects = fs::read_to_string(here.path("rejects.jsonl")).unwrap();
    let mended = rejects.replace("java.io.IOException", dated([4]).trim()).replace("\"id\":\"", "\"id\":\"0");
    for (text, count) in [(rejects.clone(), 3), (rejects + &mended, 4)] {
        here.run(here.write("again.jsonl", text).inputs(&["again.jsonl"], Options::new()).rejected(true)).unwrap();
        assert_eq!(here.numbers(), upto(count));
    }
}

#[test]
fn a_log_that_was_empty_is_found_in_another_folder_or_missed() {
    let here = Scene::new(HIT);
    fs::create_dir(here.path("old")).unwrap();
    here.write(LOG, "").visit(LOG, 0).unwrap();
    here.write("old/app.log.1", json([1]));
    assert_eq!(here.visit(LOG, 1).unwrap(), upto(1));
    here.append(LOG, json([9])).rename(LOG, "old/app.log.3").write("old/app.log.2", json([2])).write(LOG, json([3]));
    fs::remove_file(here.path("old/app.log.3")).unwrap();
    assert_eq!(here.visit(LOG, 3).unwrap_err().kind(), ErrorKind::Gap);
    assert_eq!(here.visit(LOG, 3).unwrap(), upto(3));
}

#[cfg(unix)]
#[test]
fn a_link_leads_to_the_old_files_of_its_target() {
    let (here, there) = (Scene::new(HIT), Scene::new(HIT));
    std::os::unix::fs::symlink(there.write("0.log", json([1])).path("0.log"), here.path(LOG)).unwrap();
    here.visit(LOG, 1).unwrap();
    there.append("0.log", json([2])).rename("0.log", "0.log.20260101-1");
    there.write("0.log.20260101-2", json([3])).write("0.log", json([4]));
    assert_eq!(here.visit(LOG, 4).unwrap(), upto(4));
}

#[test]
fn a_log_that_is_rotated_and_packed_between_its_opening_and_its_reading_is_read() {
    let here = Scene::new(HIT);
    let inputs = here.write(LOG, json([1, 2])).inputs(&[LOG], Options::new().follow(true));
    here.write("app.log.1.gz", gzip(json([1, 2]).as_bytes())).write("new", json([3])).rename("new", LOG);
    assert_eq!(here.read(&mut inputs.feed(&here.store, None).unwrap(), 3).unwrap(), upto(3));
}

#[test]
fn a_log_whose_rows_go_to_another_stream_is_no_gap() {
    let here = Scene::new(HIT);
    here.write(LOG, json([1])).visit(LOG, 1).unwrap();
    let rules = whilst::Rules::compile(&format!("{HIT} rule R when Hit() from entry-point \"s\" then end")).unwrap();
    let mut feed = here.inputs(&[LOG], Options::new().follow(true)).feed(&here.store, Some(&rules)).unwrap();
    assert_eq!(here.read(&mut feed, 2).unwrap(), [1, 1]);
}

#[test]
fn a_gap_is_an_error_once() {
    let here = Scene::new(HIT);
    here.write(LOG, json([1])).visit(LOG, 1).unwrap();
    fs::remove_file(here.path(LOG)).unwrap();
    here.write("app.log.1", json([2])).write(LOG, json([3]));
    assert_eq!(here.visit(LOG, 3).unwrap_err().kind(), ErrorKind::Gap);
    assert_eq!(here.visit(LOG, 3).unwrap(), upto(3));
}

#[test]
fn a_number_that_is_missing_among_the_old_files_is_a_gap() {
    for (last, later, missing) in
        [("app.log.3", "app.log.1", 2), ("app.3.log", "app.2.log", 1), ("app.log.7", "app.log.9", 8)]
    {
        let here = Scene::new(HIT);
        here.write(LOG, json([1])).visit(LOG, 1).unwrap();
        here.rename(LOG, last).write(later, json([2])).write(LOG, json([3]));
        let error = here.visit(LOG, 3).unwrap_err();
        assert!(error.kind() == ErrorKind::Gap && error.to_string().contains(&format!("number {missing} ")), "{error}");
        assert_eq!(here.visit(LOG, 3).unwrap(), upto(3));
    }
}

#[test]
fn an_edit_while_it_was_down_stays_an_error() {
    let here = Scene::new(HIT);
    here.write(LOG, json(1..=9)).visit(LOG, 9).unwrap();
    here.write(LOG, json(1..=10).replace('5', "6"));
    for _ in 0..2 {
        assert_eq!(here.visit(LOG, 10).unwrap_err().kind(), ErrorKind::Changed);
    }
}

#[test]
fn a_copy_that_lacks_the_last_rows_read_adds_none() {
    let here = Scene::new(HIT);
    here.write(LOG, json(1..=30)).write("copy", json(1..=30)).append(LOG, json([31])).visit(LOG, 31).unwrap();
    here.rename("copy", "app.log.1").write(LOG, json([32]));
    assert_eq!(here.visit(LOG, 32).unwrap(), upto(32));
}

#[test]
fn copies_of_a_log_that_is_never_truncated_add_nothing() {
    let here = Scene::new(HIT);
    here.write(LOG, json([1])).visit(LOG, 1).unwrap();
    here.append(LOG, json([2])).write("app.log.2", json([1, 2])).append(LOG, json([3])).write("app.log.1", json(1..=3));
    assert_eq!(here.append(LOG, json([4])).visit(LOG, 4).unwrap(), upto(4));
}

#[test]
fn a_line_that_copytruncate_cut_in_two_ends_up_whole() {
    let here = Scene::new(HIT);
    here.write(LOG, "kind,n\nrow,1\n").visit(LOG, 1).unwrap();
    here.write("app.log.1", "kind,n\nrow,1\nrow,12").write(LOG, "345\nrow,2\n");
    assert_eq!(here.visit(LOG, 3).unwrap(), [1, 2, 12345]);
    assert_eq!(here.append(LOG, "row,3\n").visit(LOG, 4).unwrap(), [1, 2, 3, 12345]);
    assert!(!here.path("rejects.jsonl").exists());
}

#[test]
fn an_old_file_that_is_named_too_is_read_once() {
    let here = Scene::new(HIT);
    here.write("app.log.1", json([1])).write(LOG, json([2]));
    let mut feed = here.follow(&[LOG, "app.log.1"]);
    here.read(&mut feed, 2).unwrap();
    here.rename("app.log.1", "app.log.2").append(LOG, json([3])).write("app.log.1", json([2, 3])).write(LOG, json([4]));
    assert_eq!(here.read(&mut feed, 4).unwrap(), upto(4));
}

#[test]
fn two_logs_with_one_banner_are_both_followed() {
    let here = Scene::new(HIT);
    here.write("a.log", json([0])).write("b.log", json([0, 1]));
    let mut feed = here.follow(&["a.log", "b.log"]);
    here.read(&mut feed, 3).unwrap();
    here.append("a.log", json([2])).append("b.log", json([3]));
    assert_eq!(here.read(&mut feed, 5).unwrap(), [0, 0, 1, 2, 3]);
    drop(feed);
    here.append("a.log", json([4]));
    assert_eq!(here.read(&mut here.follow(&["b.log", "a.log"]), 6).unwrap(), [0, 0, 1, 2, 3, 4]);
}

#[test]
fn an_open_quote_spoils_one_row_and_a_cell_of_several_lines_none() {
    let here = Scene::new(HIT);
    let mut feed = here.write(LOG, "kind,n\nrow,1\n\"two\nlines").follow(&[LOG]);
    here.read(&mut feed, 1).unwrap();
    here.append(LOG, format!("\",2\nrow,\"9\n{}", csv(3..=5)));
    assert_eq!(here.read(&mut feed, 5).unwrap(), upto(5));
    assert_eq!(feed.summary().rejected, 1);
}

#[test]
fn the_status_has_rejected_rows_and_unread_bytes() {
    let here = Scene::new(HIT);
    here.write(LOG, json([1]) + "broken\n" + &json([2])).visit(LOG, 2).unwrap();
    let metric = |name: &str| {
        let text = here.store.status().unwrap().to_prometheus();
        let line = text.lines().find(|line| line.starts_with(name)).unwrap();
        line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()
    };
    assert_eq!((metric("whilst_input_rejected_rows_total{"), metric("whilst_input_unread_bytes{")), (1, 0));
    here.append(LOG, json([3])).rename(LOG, "app.log.1").write(LOG, json([4]));
    assert_eq!(metric("whilst_input_unread_bytes{"), json([3, 4]).len());
    here.visit(LOG, 4).unwrap();
    assert_eq!((metric("whilst_input_rejected_rows_total{"), metric("whilst_input_unread_bytes{")), (1, 0));
}
