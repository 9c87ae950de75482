//! Numbered rows through random rotations, stalls and kills: each is stored exactly once.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use fastrand::Rng;
use whilst_io::Feed;

use crate::scene::{HIT, Scene, csv, gzip, json};

const LOG: &str = "app.log";
const TEXT: &str = r#"declare Hit @role(event)  n : long @extract("n=(\\d+)")  end"#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Json,
    Csv,
    /// Each of its files begins with the same lines.
    Text,
}

/// A program that writes a log, and the logrotate that looks after it.
struct Writer<'a> {
    scene: &'a Scene,
    kind: Kind,
    naming: u8,
    truncates: bool,
    /// If not, it leaves NULs at the top of a truncated file.
    appends: bool,
    /// How many old files stay uncompressed.
    plain: usize,
    file: File,
    /// A worker that is still on the newest old file.
    straggler: Option<File>,
    /// The rest of a line that is half written.
    rest: String,
    rows: i64,
    /// Newest first, each with whether it is compressed.
    old: Vec<bool>,
}

impl<'a> Writer<'a> {
    fn new(scene: &'a Scene, kind: Kind, random: &mut Rng) -> Self {
        let (naming, truncates, appends) = (random.u8(..4), random.bool(), random.bool());
        let (plain, file) = ([0, 1, usize::MAX][random.usize(..3)], Writer::create(scene, kind, appends));
        let (straggler, rest, rows, old) = Default::default();
        Writer { scene, kind, naming, truncates, appends, plain, file, straggler, rest, rows, old }
    }

    fn create(scene: &Scene, kind: Kind, appends: bool) -> File {
        let mut file = File::options().create_new(true).write(true).append(appends).open(scene.path(LOG)).unwrap();
        let top = match kind {
            Kind::Json => "",
            Kind::Csv => "kind,n\n",
            Kind::Text => "Shop server 2.0\nListening on the usual port\n",
        };
        file.write_all(top.as_bytes()).unwrap();
        file
    }

    fn lines(&mut self, count: i64) -> String {
        let numbers = self.rows + 1..=self.rows + count;
        self.rows += count;
        match self.kind {
            Kind::Json => json(numbers),
            Kind::Csv => csv(numbers),
            Kind::Text => numbers.map(|n| format!("GET /cart n={n}\n")).collect(),
        }
    }

    fn write(&mut self, count: i64, held_back: usize) {
        let mut text = std::mem::take(&mut self.rest) + &self.lines(count);
        self.rest = text.split_off(text.len().saturating_sub(held_back));
        self.file.write_all(text.as_bytes()).unwrap();
    }

    fn straggle(&mut self) {
        if self.straggler.is_some() {
            let text = self.lines(2);
            self.straggler.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
        }
    }

    fn name(&self, age: usize, is_compressed: bool) -> String {
        let (count, date) = (age + 1, 20_260_100 + self.old.len() - age);
        let name = match self.naming {
            0 => format!("app.log.{count}"),
            1 => format!("app.{count}.log"),
            2 => format!("app.log-{date}"),
            _ => format!("app-{date}.log"),
        };
        name + if is_compressed { ".gz" } else { "" }
    }

    fn rotate(&mut self) {
        self.write(0, 0);
        self.straggler = None;
        for (age, &is_compressed) in self.old.iter().enumerate().rev().filter(|_| self.naming < 2) {
            self.scene.rename(&self.name(age, is_compressed), &self.name(age + 1, is_compressed));
        }
        self.old.insert(0, false);
        let newest = self.name(0, false);
        if self.truncates {
            fs::copy(self.scene.path(LOG), self.scene.path(&newest)).unwrap();
            self.file.set_len(0).unwrap();
        } else {
            self.scene.rename(LOG, &newest);
            let old = std::mem::replace(&mut self.file, Writer::create(self.scene, self.kind, self.appends));
            self.straggler = (self.plain > 0).then_some(old);
        }
        if self.plain < self.old.len() {
            let [plain, packed] = [false, true].map(|it| self.scene.path(&self.name(self.plain, it)));
            let mut file = File::create(packed).unwrap();
            file.write_all(&gzip(&fs::read(&plain).unwrap())).unwrap();
            file.set_modified(plain.metadata().unwrap().modified().unwrap()).unwrap();
            fs::remove_file(plain).unwrap();
            self.old[self.plain] = true;
        }
    }
}

fn play(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let kind = [Kind::Json, Kind::Csv, Kind::Text][seed as usize % 3];
    let scene = Scene::new(if kind == Kind::Text { TEXT } else { HIT });
    let mut writer = Writer::new(&scene, kind, &mut random);
    writer.write(random.i64(0..3), 0);
    let mut feed: Option<Feed> = Some(scene.follow(&[LOG]));
    scene.read(feed.as_mut().unwrap(), 0).unwrap();
    let mut story = format!(
        "seed {seed}, {kind:?}, naming {}, truncates {}, appends {}, plain {}:",
        writer.naming, writer.truncates, writer.appends, writer.plain
    );
    for _ in 0..60 {
        let action = random.u8(..14);
        story += &format!(" {action}@{}", writer.rows);
        match action {
            0..=2 => writer.write(random.i64(1..4), 0),
            3 => writer.write(random.i64(1..400), random.usize(..7)),
            4 | 5 => writer.rotate(),
            6 => writer.straggle(),
            // Whatever it has read ahead is lost, as in a kill.
            7 => feed = None,
            // Nobody takes its loads meanwhile, so it stalls.
            8 => std::thread::sleep(Duration::from_millis(random.u64(..70))),
            _ => {
                let feed = feed.get_or_insert_with(|| scene.follow(&[LOG]));
                for _ in 0..random.u8(1..5) {
                    feed.step(Duration::from_millis(30)).map_err(|error| (&story, error)).unwrap();
                }
            }
        }
    }
    writer.write(1, 0);
    for mut feed in [feed, None].into_iter().map(|feed| feed.unwrap_or_else(|| scene.follow(&[LOG]))) {
        let stored = scene.read(&mut feed, writer.rows as usize).map_err(|error| (&story, error)).unwrap();
        let wrong =
            (1..=writer.rows + 1).zip(stored.iter().copied().chain([writer.rows + 1])).find(|(n, got)| n != got);
        assert_eq!(wrong, None, "{story}");
    }
    assert!(!scene.path("rejects.jsonl").exists(), "{story}");
}

/// `WHILST_SEEDS` asks for a longer run.
#[test]
fn each_row_is_stored_exactly_once() {
    let seeds: u64 = std::env::var("WHILST_SEEDS").map_or(24, |seeds| seeds.parse().unwrap());
    std::thread::scope(|scope| {
        for lane in 0..6 {
            scope.spawn(move || (lane..seeds).step_by(6).for_each(play));
        }
    });
}
