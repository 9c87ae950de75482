//! Taking in a body, within the limits on size, memory and time.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::reply::Reply;
use crate::source::http::BODY_LIMIT;

/// For all the bodies that are being received, decoded or committed.
const ROOM: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
/// For a body that is refused.
const DISCARD_PATIENCE: Duration = Duration::from_secs(5);

pub struct Room(Arc<Semaphore>);

impl Room {
    pub fn new() -> Room {
        Room(Arc::new(Semaphore::new(ROOM)))
    }

    pub fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Reply> {
        let taken = Arc::clone(&self.0).try_acquire_many_owned(bytes.min(ROOM) as u32);
        taken.map_err(|_| Reply::error(429, "too many rows are on their way, and none of these was stored; try again"))
    }

    /// Room is taken as the bytes come, so that a mere promise of them keeps nobody out.
    pub async fn receive(&self, body: &mut Incoming) -> Result<(Vec<u8>, OwnedSemaphorePermit), Reply> {
        let too_large =
            || Reply::error(413, format!("a body can have {} MiB; send fewer rows at a time", BODY_LIMIT >> 20));
        if body.size_hint().lower() > BODY_LIMIT as u64 {
            return Err(too_large());
        }
        let receive = async {
            let (mut bytes, mut room) = (Vec::new(), self.take(0)?);
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|_| Reply::error(400, "the body was cut short, and nothing was stored"))?;
                let Some(data) = frame.data_ref() else { continue };
                if bytes.len() + data.len() > BODY_LIMIT {
                    return Err(too_large());
                }
                room.merge(self.take(data.len())?);
                bytes.extend_from_slice(data);
            }
            Ok((bytes, room))
        };
        let too_slow = |_| Err(Reply::error(408, format!("the body did not come within {}s", PATIENCE.as_secs())));
        timeout(PATIENCE, receive).await.unwrap_or_else(too_slow)
    }
}

/// Closing a connection with unread bytes resets it, and a client that is still sending would not see why it was refused.
pub async fn discard(mut body: Incoming) {
    timeout(DISCARD_PATIENCE, async { while let Some(Ok(_)) = body.frame().await {} }).await.ok();
}
