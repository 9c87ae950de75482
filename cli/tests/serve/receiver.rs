//! The far end of a webhook.

use std::collections::VecDeque;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::sandbox::wait_until;
use crate::wire::{Connection, Message};

#[derive(Default)]
struct State {
    got: Vec<Message>,
    /// The next answers, each a status and perhaps headers. After them it takes everything.
    answers: VecDeque<String>,
}

/// Its port stays open until the tests end.
pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Receiver {
    /// The answer "hang" is none at all.
    pub fn new(answers: &[&str]) -> Receiver {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let answers = answers.iter().map(|&answer| answer.to_owned()).collect();
        let state = Arc::new(Mutex::new(State { got: Vec::new(), answers }));
        let receiver =
            Receiver { url: format!("http://{}/hush-path", listener.local_addr().unwrap()), state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (mut connection, state) = (Connection::new(stream), state.clone());
                thread::spawn(move || {
                    while let Ok(request) = connection.receive() {
                        let mut state = state.lock().unwrap();
                        state.got.push(request);
                        match state.answers.pop_front().as_deref().unwrap_or("200 OK") {
                            "hang" => {}
                            answer => drop(connection.send(format!("HTTP/1.1 {answer}\r\nContent-Length: 0\r\n\r\n"))),
                        }
                    }
                });
            }
        });
        receiver
    }

    pub fn got(&self) -> Vec<Message> {
        self.state.lock().unwrap().got.clone()
    }

    #[track_caller]
    pub fn await_count(&self, count: usize) -> Vec<Message> {
        wait_until(|| self.state.lock().unwrap().got.len() >= count);
        self.got()
    }

    /// The ids of the lines that it has got as JSON.
    pub fn ids(&self) -> Vec<u64> {
        self.got().iter().map(|request| request.json()["id"].as_u64().unwrap()).collect()
    }
}
