//! Connections: how many there may be, and for how long each may keep the server waiting.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::{self, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::routes::Routes;
use crate::error::{Error, Result};
use crate::signal::{Shared, Stop};
use crate::worker::TURN;

const MOST_CONNECTIONS: u32 = 256;
const HEADER_PATIENCE: Duration = Duration::from_secs(10);
const HEADER_LIMIT: usize = 64 << 10;
/// For a client to take its answer, and to begin its next request.
const ANSWER_PATIENCE: Duration = Duration::from_secs(30);
/// For the requests that are under way when the server stops.
const GRACE: Duration = Duration::from_secs(5);
const BUSY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Gives the port too, which the system may have picked.
pub fn bind(address: SocketAddr) -> Result<(net::TcpListener, SocketAddr)> {
    let bound = net::TcpListener::bind(address).and_then(|listener| {
        listener.set_nonblocking(true)?;
        listener.local_addr().map(|address| (listener, address))
    });
    bound.map_err(|error| Error::store(format!("cannot listen on {address}: {error}")))
}

/// Serves on this thread until it is asked to stop.
pub fn listen(listener: net::TcpListener, routes: &Arc<Routes>, stop: &Stop) -> Result<()> {
    let failed = |error: io::Error| Error::store(format!("cannot serve: {error}")).fatal();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(8 << 20)
        .build()
        .map_err(failed)?;
    let outcome = runtime.block_on(accept(listener, routes, stop));
    // A question about the store may take long, and nobody waits for its answer any more.
    runtime.shutdown_background();
    outcome.map_err(failed)
}

async fn accept(listener: net::TcpListener, routes: &Arc<Routes>, stop: &Stop) -> io::Result<()> {
    let (listener, places) = (TcpListener::from_std(listener)?, Arc::new(Semaphore::new(MOST_CONNECTIONS as usize)));
    while !stop.is_set() {
        match timeout(TURN, listener.accept()).await {
            Ok(Ok((stream, _))) => match Arc::clone(&places).try_acquire_owned() {
                Ok(place) => {
                    let (routes, stop) = (Arc::clone(routes), stop.clone());
                    tokio::spawn(async move { drop((serve(stream, routes, stop).await, place)) });
                }
                Err(_) => drop(stream.into_std().and_then(|mut stream| stream.write(BUSY))),
            },
            // It may be out of file descriptors for a while.
            Ok(Err(_)) => sleep(TURN).await,
            Err(_) => {}
        }
    }
    drop(listener);
    drop(timeout(GRACE, places.acquire_many(MOST_CONNECTIONS)).await);
    Ok(())
}

async fn serve(stream: TcpStream, routes: Arc<Routes>, stop: Stop) {
    stream.set_nodelay(true).ok();
    // When its last answer was ready, unless a request is under way.
    let answered = Shared::new(None);
    let service = service_fn(|request| {
        let (routes, answered) = (Arc::clone(&routes), answered.clone());
        async move {
            answered.update(|answered| *answered = None);
            let response = routes.respond(request).await;
            answered.update(|answered| *answered = Some(Instant::now()));
            Ok::<_, Infallible>(response)
        }
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_PATIENCE)
        .max_header_size(HEADER_LIMIT)
        .half_close(true);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    while timeout(4 * TURN, connection.as_mut()).await.is_err() {
        if answered.get().is_some_and(|answered| answered.elapsed() > ANSWER_PATIENCE) {
            return;
        }
        if stop.is_set() {
            connection.as_mut().graceful_shutdown();
        }
    }
}
