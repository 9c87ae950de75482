//! The Rust side of `cluster.py append`: `append STORE RULES Type=FILE...` prints the seconds that the column API takes
//! to store generated CSV files, one commit for each. Reading and parsing them is not timed.

use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, fs};

use whilst::{Columns, Rules, Store, ValueType};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [dir, rules, inputs @ ..] = &arguments[..] else { return Err("benches/cluster.py runs this".into()) };
    let (store, rules) = (Store::create(dir)?, Rules::compile(&fs::read_to_string(rules)?)?);
    store.declare(&rules)?;
    let mut spent = Duration::ZERO;
    for input in inputs {
        let (name, path) = input.split_once('=').ok_or("an input is Type=FILE")?;
        let info = rules.types().into_iter().find(|info| info.name() == name).ok_or("no such type")?;
        let (text, mut columns) = (fs::read_to_string(path)?, Columns::new());
        for (index, field) in text.lines().next().unwrap_or_default().split(',').enumerate() {
            let cells = text.lines().skip(1).map(|line| line.split(',').nth(index).unwrap_or_default());
            columns = match info.field(field).ok_or("no such field")?.value_type() {
                ValueType::Long => columns.i64(field, cells.map(str::parse).collect::<Result<Vec<_>, _>>()?),
                ValueType::Double => columns.f64(field, cells.map(str::parse).collect::<Result<Vec<_>, _>>()?),
                // Numbers are only moved, but text is hashed here.
                _ => {
                    let cells: Vec<&str> = cells.collect();
                    timed(&mut spent, || columns.strings(field, &cells))
                }
            };
        }
        let mut write = store.write();
        timed(&mut spent, || write.columns(name, columns).and_then(|()| write.commit()))?;
    }
    println!("{}", spent.as_secs_f64());
    Ok(())
}

fn timed<T>(spent: &mut Duration, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let done = work();
    *spent += began.elapsed();
    done
}
