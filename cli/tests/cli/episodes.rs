//! The ends of episodes in each format, and the list of those that are open.

use crate::sandbox::{Sandbox, wait_until};

const RULES: &str = "declare Fault @role(event) @timestamp(ts)  ts : Date  host : String  end
    rule Sick @once( $host ) @resolve when $episode : Fault( $host : host ) over window:time( 10s ) then end";

fn faults() -> Sandbox {
    let here = Sandbox::new();
    here.write("r.drl", RULES).write("faults.csv", "ts,host\n2026-03-02T09:00:00Z,oak\n2026-03-02T09:00:15Z,elm\n");
    here
}

#[test]
fn an_episode_has_columns_of_its_own() {
    let here = faults();
    let csv = here.ok("whilst run r.drl Fault=faults.csv --format csv").out;
    let header =
        "rule,at,episode.state,episode.key,episode.began,$episode.@type,$episode.@seq,$episode.ts,$episode.host,host";
    let end = r#"Sick,2026-03-02T09:00:10Z,ended,"[""oak""]",2026-03-02T09:00:00Z,,,,,oak"#;
    assert_eq!([csv.lines().next(), csv.lines().nth(2)], [Some(header), Some(end)], "{csv}");
    assert_eq!(here.ok("whilst run r.drl Fault=faults.csv --format csv --limit 0").out.trim(), header);
}

#[test]
fn a_longer_window_only_moves_the_ends() {
    let here = faults();
    here.write("longer.drl", RULES.replace("10s", "12s")).ok("whilst ingest db --rules r.drl Fault=faults.csv");
    assert_eq!(here.ok("whilst replay db longer.drl --diff r.drl").out, "");
}

#[test]
fn open_episodes_are_listed_while_the_monitor_runs() {
    let here = faults();
    let monitor = here.start("monitor", "whilst monitor db r.drl Fault=faults.csv --follow --idle never");
    wait_until(|| here.run("whilst matches db r --count").out.trim() == "3");
    let open = here.ok("whilst matches db r --open");
    assert_eq!([open.column("/bindings/host"), open.column("/episode/began")], ["elm", "2026-03-02T09:00:15Z"]);
    assert_eq!(here.ok("whilst matches db r --open --count").out, "1\n");
    assert!(monitor.signal("TERM").success());
}
