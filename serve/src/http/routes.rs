//! What each path answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;

use http_body_util::Full;
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::Semaphore;

use super::body::{Room, discard};
use super::guard::{Guard, Right};
use crate::hub::Hub;
use crate::reply::Reply;
use crate::signal::Shared;
use crate::source::http::{Intake, Numbered};
use crate::{metrics, page};

/// How many questions about the store are worked on at once, so that they leave time for the rows.
const READERS: usize = 2;
const LONGEST_SENDER: usize = 128;
const INGEST: &str = "/ingest/";

pub struct Routes {
    hub: Arc<Hub>,
    pub guard: Shared<Guard>,
    /// By the name of their source.
    pub intakes: Shared<BTreeMap<String, Arc<Intake>>>,
    room: Room,
    memo: Arc<page::Memo>,
    decoders: Arc<Semaphore>,
    readers: Arc<Semaphore>,
    scrapers: Arc<Semaphore>,
}

impl Routes {
    pub fn new(hub: &Arc<Hub>, guard: Guard) -> Arc<Routes> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let [decoders, readers, scrapers] = [cores.min(4), READERS, 1].map(|count| Arc::new(Semaphore::new(count)));
        let (hub, guard, intakes) = (Arc::clone(hub), Shared::new(guard), Shared::default());
        Arc::new(Routes { hub, guard, intakes, room: Room::new(), memo: Arc::default(), decoders, readers, scrapers })
    }

    pub(super) async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (head, mut body) = request.into_parts();
        let reply = self.answer(&head, &mut body).await.unwrap_or_else(|refusal| refusal);
        if !body.is_end_stream() && reply.status != 408 {
            tokio::spawn(discard(body));
        }
        let allowed = if head.uri.path().starts_with(INGEST) { "POST" } else { "GET, HEAD" };
        let advice = match reply.status {
            401 => Some(("www-authenticate", "Bearer")),
            405 => Some(("allow", allowed)),
            429 | 503 => Some(("retry-after", "1")),
            _ => None,
        };
        let mut response = Response::new(Full::from(reply.body));
        *response.status_mut() = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        for (name, value) in page::HEADERS.iter().copied().chain([("content-type", reply.content_type)]).chain(advice) {
            if let Ok(name) = HeaderName::try_from(name) {
                response.headers_mut().insert(name, HeaderValue::from_static(value));
            }
        }
        response
    }

    async fn answer(&self, head: &Parts, body: &mut Incoming) -> Result<Reply, Reply> {
        let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
        let admit = |needed| self.guard.read(|guard| guard.check_token(&head.headers, needed));
        self.guard.read(|guard| guard.check_origin(&head.headers))?;
        if let Some(name) = path.strip_prefix(INGEST) {
            admit(Right::Write)?;
            return self.ingest(name, head, body).await;
        }
        let open = if path == "/healthz" { Some(self.health()) } else { page::asset(path) };
        if open.is_none() {
            admit(Right::Read)?;
        }
        if head.method != Method::GET && head.method != Method::HEAD {
            return Err(Reply::error(405, "this path only reads; rows are posted to /ingest/NAME"));
        }
        let (hub, path, query) = (Arc::clone(&self.hub), path.to_owned(), query.to_owned());
        match open {
            Some(reply) => Ok(reply),
            None if path.starts_with("/api/") => {
                let memo = Arc::clone(&self.memo);
                in_turn(&self.readers, move || page::answer(&hub, &memo, &path, &query)).await
            }
            None if path == "/metrics" => match in_turn(&self.scrapers, move || metrics::text(&hub)).await? {
                Ok(text) => Ok(plain(200, "text/plain; version=0.0.4; charset=utf-8", text)),
                Err(error) => Err(Reply::error(503, error)),
            },
            None => Err(Reply::error(404, "there is no such path")),
        }
    }

    /// It needs no token, so it names nothing.
    fn health(&self) -> Reply {
        let (status, text) = match self.hub.is_healthy() {
            true => (200, "ok\n"),
            false => (503, "a source, a monitor or a sink has failed; the log says which\n"),
        };
        plain(status, "text/plain; charset=utf-8", text.to_owned())
    }

    async fn ingest(&self, name: &str, head: &Parts, body: &mut Incoming) -> Result<Reply, Reply> {
        let intake = self.intakes.read(|intakes| {
            let known = || Vec::from_iter(intakes.keys().map(String::as_str)).join(", ");
            intakes
                .get(name)
                .cloned()
                .ok_or_else(|| Reply::error(404, format!("there is no such source; the http sources are: {}", known())))
        })?;
        if head.method != Method::POST {
            return Err(Reply::error(405, "rows are sent with POST"));
        }
        // The body's first bytes tell its compression, as a file's do.
        let is_known = |coding: &HeaderValue| {
            ["identity", "gzip", "x-gzip", "zstd", "xz"]
                .iter()
                .any(|it| coding.as_bytes().eq_ignore_ascii_case(it.as_bytes()))
        };
        if !head.headers.get_all(header::CONTENT_ENCODING).iter().all(is_known) {
            return Err(Reply::error(415, "a body is plain, or packed with gzip, zstd or xz"));
        }
        let numbered = numbered(head.uri.query().unwrap_or_default())?;
        let ((bytes, room), own) = (self.room.receive(body).await?, Arc::clone(&intake));
        let (rows, mut room) = in_turn(&self.decoders, move || (own.decode(bytes), room)).await?;
        let rows = rows?;
        if rows.size() > room.num_permits() {
            drop(room);
            room = self.room.take(rows.size())?;
        }
        Ok(intake.store(rows, numbered, room).await)
    }
}

fn plain(status: u16, content_type: &'static str, text: String) -> Reply {
    Reply { status, content_type, body: text.into_bytes().into() }
}

/// Does slow work off the thread that serves the connections.
async fn in_turn<T: Send + 'static>(
    turns: &Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Reply> {
    let turn = Arc::clone(turns).acquire_owned().await;
    let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
    done.map_err(|_| Reply::error(500, "the request met a bug of whilst, and nothing was stored"))
}

/// A sender that misspells either would take its retries for harmless.
fn numbered(query: &str) -> Result<Option<Numbered>, Reply> {
    let (mut sender, mut seq) = (None, None);
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        let given = match &*key {
            "sender" => &mut sender,
            "seq" => &mut seq,
            _ => return Err(Reply::error(400, "the only parameters are `sender` and `seq`")),
        };
        if given.replace(value.into_owned()).is_some() {
            return Err(Reply::error(400, format!("`{key}` is given twice")));
        }
    }
    let is_name = |name: &str| (1..=LONGEST_SENDER).contains(&name.len()) && !name.contains(char::is_control);
    match (sender, seq.map(|seq| seq.parse())) {
        (None, None) => Ok(None),
        (Some(sender), Some(Ok(seq))) if is_name(&sender) => Ok(Some(Numbered { sender, seq })),
        _ => Err(Reply::error(
            400,
            format!("give both `sender`, a name of up to {LONGEST_SENDER} bytes, and `seq`, a whole number from 0"),
        )),
    }
}
