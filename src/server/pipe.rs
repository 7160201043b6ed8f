//! From a worker to the connection: a response that is sent whole, or a part at a time.

use axum::body::{Body, Bytes};
use axum::response::Response;
use http_body_util::channel::{Channel, Sender};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::error::{Error, ErrorKind, Result};

pub(super) struct Pipe {
    head: Option<oneshot::Sender<Response>>,
    body: Option<Sender<Bytes, Error>>,
    runtime: Handle,
}

impl Pipe {
    /// Runs `work` on a worker, and returns the response as soon as that has begun it.
    pub async fn from_worker(work: impl FnOnce(Self) + Send + 'static) -> Result<Response> {
        let (head, response) = oneshot::channel();
        let pipe = Self { head: Some(head), body: None, runtime: Handle::current() };
        tokio::task::spawn_blocking(move || work(pipe));
        response.await.map_err(|_| super::worker_failed())
    }

    pub fn has_begun(&self) -> bool {
        self.head.is_none()
    }

    /// Sends the next bytes. Ahead of the first go the headers that `begin` adds.
    pub fn send(&mut self, bytes: Vec<u8>, begin: impl FnOnce(Body) -> Response) -> Result<()> {
        if let Some(head) = self.head.take() {
            let (sender, body) = Channel::new(2);
            self.body = head.send(begin(Body::new(body))).ok().map(|()| sender);
        }
        let sending = self.body.as_mut().map(|body| body.send_data(bytes.into()));
        let sent = sending.and_then(|sending| self.runtime.block_on(sending).ok());
        sent.ok_or_else(|| Error::new(ErrorKind::Closed, "the caller has gone"))
    }

    /// Says that all has been sent.
    pub fn end(&mut self) {
        self.body = None;
    }

    /// Answers with this instead, if nothing has been sent.
    pub fn whole(mut self, response: Response) {
        if let Some(head) = self.head.take() {
            let _ = head.send(response);
        }
    }
}

impl Drop for Pipe {
    /// An answer that stops short must not look whole.
    fn drop(&mut self) {
        if let Some(body) = self.body.take() {
            body.abort(Error::failed("the answer was cut short"));
        }
    }
}
