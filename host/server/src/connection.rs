//! Accepts connections, and closes those whose clients stall. `axum::serve` has no deadlines.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use axum::Router;
use axum::serve::Listener;
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::deadline::ClientDeadline;

/// Serves until the server is told to stop, and then until every connection has closed.
pub async fn accept_all(mut listener: TcpListener, router: Router, deadline: ClientDeadline) {
    let mut connections = JoinSet::new();
    let mut stopping = pin!(deadline.clone().stopping());
    loop {
        tokio::select! {
            (socket, _) = Listener::accept(&mut listener) => {
                connections.spawn(serve(socket, router.clone(), deadline.clone()));
            }
            Some(_) = connections.join_next() => {}
            () = &mut stopping => break,
        }
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}

async fn serve(socket: TcpStream, router: Router, deadline: ClientDeadline) {
    // A token is worth sending at once. A connection on which this fails is dead anyway.
    _ = socket.set_nodelay(true);
    // Otherwise the kernel takes megabytes from us, and a slow reader looks like one that has stopped.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_notsent_lowat(128 << 10);
    let socket = TimedSocket {
        socket,
        deadline: deadline.clone(),
        stall: None,
    };
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        // This also runs while a connection is idle between requests.
        .header_read_timeout(deadline.limit)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router));
    let mut connection = pin!(connection);
    let outcome = tokio::select! {
        biased;
        outcome = &mut connection => outcome,
        () = deadline.stopping() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!("a connection was closed: {error}");
    }
}

/// A socket whose writes fail once the client has read nothing for too long.
struct TimedSocket {
    socket: TcpStream,
    deadline: ClientDeadline,
    /// Runs while a write is blocked.
    stall: Option<BoxFuture<'static, ()>>,
}

impl AsyncRead for TimedSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(context, buffer)
    }
}

impl AsyncWrite for TimedSocket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let written = Pin::new(&mut this.socket).poll_write_vectored(context, slices);
        if written.is_ready() {
            this.stall = None;
            return written;
        }
        let start = || this.deadline.clone().passed().fuse().boxed();
        ready!(this.stall.get_or_insert_with(start).poll_unpin(context));
        tracing::warn!("closing the connection of a client that has stopped reading");
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
