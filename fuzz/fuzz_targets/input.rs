//! Any bytes as an input file: decoded, cut into rows, its type inferred or declared, and its cells converted.
//!
//! The first byte holds the options. If a `declare` block follows, it gives the type, and the file comes after it.
#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of `whilst-io` is used")]

/// Its private modules, so that rows are read without a thread and without a commit.
#[path = "../../io/src"]
mod io {
    pub mod decode;
    pub mod error;
    pub mod frame;
    pub mod infer;
    pub mod load;
    pub mod notice;
    pub mod options;
    pub mod overwrite;
    pub mod source;
}

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use decode::{Catalogue, Latest, check_annotations};
use frame::Window;
use io::*;
use load::context::Context;
use load::merge::{Merge, Sequel};
use load::position::Positions;
use load::reader::Reader;
use load::rejects::{Policy, Rejects};
use notice::Notices;
use options::{DateOrder, DecimalMark, Encoding, InputFormat, Options};
use source::Input;
use whilst::{Columns, Rules, Store, Target};

const DECLARED: &str = include_str!("../seeds/input.drl");
/// The types that an input can be read as. An empty name leaves it to the rows.
const TYPES: [&str; 5] = ["", "Sale", "Trip", "Entry", "Flight"];

static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::compile(DECLARED).unwrap());
/// Made once. It checks the columns of the declared types, and nothing is committed to it.
static STORE: LazyLock<Store> = LazyLock::new(|| {
    let store = Store::create(scratch("store")).unwrap();
    store.declare(&RULES).unwrap();
    store
});

fn scratch(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target").join(format!("input-{name}"))
}

/// A new one, since some file systems write a file out when it is truncated.
fn empty_file() -> fs::File {
    fs::remove_file(scratch("file")).ok();
    fs::File::create(scratch("file")).unwrap()
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |data: &[u8]| {
    let Some((&options, data)) = data.split_first() else { return };
    let (kind, manner) = (usize::from(options % 8), options / 8 % 8);
    let reading = Options {
        format: [None, Some(InputFormat::Csv), Some(InputFormat::Json), Some(InputFormat::Text)][usize::from(options / 64)],
        encoding: (manner == 1).then_some(Encoding(encoding_rs::SHIFT_JIS)),
        decimal: [(2, DecimalMark::Point), (3, DecimalMark::Comma)].iter().find(|mark| mark.0 == manner).map(|mark| mark.1),
        dates: (manner == 3).then_some(DateOrder::DayFirst),
        ..Options::new()
    };
    let own_end = memchr::memmem::find(data, b"\nend\n").filter(|_| data.starts_with(b"declare "));
    let (own, content) = data.split_at(own_end.map_or(0, |at| at + 5));
    let type_name = TYPES.get(kind).filter(|name| own.is_empty() && !name.is_empty()).map(|&name| name.to_owned());
    let input = Input { type_name, ..Input::file(scratch("file")) };
    let is_stored = own.is_empty() && kind < TYPES.len();
    let rules = match own {
        _ if is_stored => Some(RULES.clone()),
        [] => {
            empty_file().write_all(content).unwrap();
            infer(&input, &reading)
        }
        own => Rules::compile(&String::from_utf8_lossy(own)).ok(),
    };
    let Some(rules) = rules else { return };
    // A followed file comes in pieces, so that rows, characters and signatures are cut anywhere.
    let follow = manner >= 6;
    let pieces = content.chunks(if follow { 1 + content.len() / usize::from(manner) } else { usize::MAX });
    let mut file = empty_file();
    let latest = Latest::new(Catalogue { types: rules.types(), rules: Some(rules), inferred: Vec::new(), edition: 0, usual: None });
    let context = Context {
        catalogue: latest.get(),
        growth: Arc::new(infer::Growth::new(STORE.clone(), latest, reading.clone(), Notices::default())),
        options: reading.follow(follow),
        notices: Notices::default(),
        again: false,
        is_reopened: false,
        positions: Positions::new(STORE.clone()),
        rejects: Rejects::new(if manner == 4 { Policy::Stop(None) } else { Policy::Skip("/dev/null".into()) }),
        progress: Arc::default(),
        bytes: 0,
    };
    // A second reader of the same file takes up where the first has stopped.
    let readers = (0..if manner == 5 { 2 } else { 1 }).map(|_| Reader::new(input.clone(), None)).collect();
    let mut merge = Merge::new(context, readers);
    for piece in pieces {
        file.write_all(piece).unwrap();
        if !read_on(&mut merge, is_stored) {
            break;
        }
    }
});

/// What is inferred must be a declaration that can be used.
fn infer(input: &Input, reading: &Options) -> Option<Rules> {
    let window = Window::open(input, reading, &Arc::default()).ok();
    let text = infer::declarations(&mut [(input.clone(), window)], reading, &[], &Notices::default()).ok()?;
    let rules = Rules::compile(&text).unwrap_or_else(|error| panic!("{error}"));
    rules.declared_types().into_iter().try_for_each(check_annotations).unwrap();
    Some(rules)
}

/// The store must take every row that the reader takes. False once the input has ended or failed.
fn read_on(merge: &mut Merge, is_stored: bool) -> bool {
    loop {
        let (load, sequel) = merge.next_load();
        for part in load.parts {
            let mut columns = Columns::new().row_count(part.rows);
            for (field, column) in part.columns {
                assert_eq!(column.len(), part.rows);
                columns = column.add_to(columns, &field);
            }
            if is_stored {
                STORE.write().columns(Target::new(&part.type_name).stream(&part.stream), columns).unwrap();
            }
        }
        if !matches!(sequel, Sequel::More) {
            return matches!(sequel, Sequel::CaughtUp);
        }
    }
}

/// Each sample under its own type and inferred, saved in several ways. A sample is named for its type.
fn write_seeds() {
    let Some(folder) = env::var_os("WHILST_CORPUS") else { return };
    for sample in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds/input")).unwrap() {
        let sample = sample.unwrap();
        let (name, text) = (sample.file_name().into_string().unwrap(), fs::read_to_string(sample.path()).unwrap());
        let kind = TYPES.iter().rposition(|type_name| name.starts_with(type_name)).unwrap() as u8;
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        packer.write_all(text.as_bytes()).unwrap();
        let forms: [Vec<u8>; 6] = [
            text.clone().into(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            encoding_rs::WINDOWS_1252.encode(&text).0.into(),
            packer.finish().unwrap(),
        ];
        for (form, bytes) in forms.iter().enumerate() {
            for options in [kind, 7, kind + 5 * 8, kind + 6 * 8] {
                let seed = Path::new(&folder).join(format!("seed-{name}-{form}-{options}"));
                fs::write(seed, [&[options], &bytes[..]].concat()).unwrap();
            }
        }
    }
}
