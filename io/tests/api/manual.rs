//! Runs the code of `docs/readers.md`. Each of its blocks stands here word for word.

use std::cell::RefCell;
use std::error::Error;
use std::fs;
use std::time::Duration;

use whilst::{Match, Rules, Store};
use whilst_io::{Input, Inputs, Options};

#[test]
fn each_block_of_the_page_is_run_here() {
    let bare = |code: &str| code.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let (page, here) = (include_str!("../../../docs/readers.md"), bare(include_str!("manual.rs")));
    let blocks: Vec<_> = page.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty());
    blocks.into_iter().for_each(|block| assert!(here.contains(&bare(block)), "no test runs\n{block}"));
}

#[test]
fn the_page_does_what_it_says() -> Result<(), Box<dyn Error>> {
    let (folder, store) = (tempfile::tempdir()?, Store::temporary()?);
    let (path, rejects) = (folder.path().join("orders.csv"), folder.path().join("rejects.jsonl"));
    let first = "ts,id,amount\n2026-01-05T09:00:00Z,1,20.5\n";
    fs::write(&path, first)?;

    let mut inputs = Inputs::open([Input::file(&path).type_name("Order")], Options::new())?;
    inputs.declare(&store)?;
    let mut feed = inputs.feed(&store, None)?;
    feed.finish()?;
    let stored = feed.summary().rows();
    assert_eq!(stored, 1);

    let more = "2026-01-05T09:00:01Z,2,lots\n2026-01-05T09:00:02Z,3,950\n2026-01-05T09:00:03Z,4,1\n";
    fs::write(&path, format!("{first}{more}"))?;
    let text = "rule Large when Order( amount > 500, $id : id ) then end";
    let rules = Rules::builder().types(store.types()?).compile(text)?;
    let sent = RefCell::new(Vec::new());
    let send = |found: &Match| sent.try_borrow_mut().map(|mut sent| sent.push(found.get("id")));
    let is_running = || sent.borrow().is_empty();

    let mut monitor = store.monitor("large", &rules).open()?;
    let inputs = Inputs::open([Input::file(&path).type_name("Order")], Options::new().follow(true))?;
    let mut feed = inputs.skip_bad_rows(&rejects).feed(&store, Some(&rules))?;
    while let Some(matches) = feed.poll(&mut monitor, Duration::from_millis(100))? {
        for found in matches {
            send(&found)?;
            monitor.ack(&found)?;
        }
        feed.notices().iter().for_each(|notice| eprintln!("{notice}"));
        if !is_running() {
            feed.stop();
        }
    }
    monitor.close()?;
    assert_eq!(sent.into_inner(), [Some(3.into())]);
    assert_eq!((feed.summary().rows(), feed.summary().rejected), (2, 1));
    assert!(fs::read_to_string(&rejects)?.contains("lots"));
    Ok(())
}
