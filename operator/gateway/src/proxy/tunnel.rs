//! Joining a caller's WebSocket to a pod's.
//!
//! It copies bytes, not messages: the live view's flow control relies on pings that go from end to
//! end. A close frame is the pod's last bytes, so each way of ending takes care to deliver those.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink, split};
use tokio::time::{sleep, timeout};

/// Small, so that a slow caller's backlog stays where the pod can see it.
const BUFFER_BYTES: usize = 32 << 10;
/// Once one direction has ended, the other has this long.
const LINGER: Duration = Duration::from_secs(5);

/// Once `over` has resolved, nothing more reaches the pod, and the pod is heard for `closing_time`.
pub async fn tunnel(
    caller: impl AsyncRead + AsyncWrite,
    pod: impl AsyncRead + AsyncWrite,
    over: impl Future<Output = ()>,
    closing_time: Duration,
) {
    let (mut from_caller, mut to_caller) = split(caller);
    let (mut from_pod, mut to_pod) = split(pod);
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let upward = async {
        tokio::select! {
            biased;
            _ = stopped => {}
            () = pass(&mut from_caller, &mut to_pod) => {}
        }
        // Closing a socket that has unread bytes resets it, and the caller could lose the close frame.
        copy(&mut from_caller, &mut sink()).await.ok();
    };
    let downward = pass(&mut from_pod, &mut to_caller);
    let both = async {
        tokio::pin!(upward, downward);
        tokio::select! {
            () = &mut upward => timeout(LINGER, downward).await.ok(),
            () = &mut downward => timeout(LINGER, upward).await.ok(),
        }
    };
    let cut = async {
        over.await;
        stop.send(()).ok();
        sleep(closing_time).await;
    };
    tokio::select! {
        _ = both => {}
        () = cut => {}
    }
}

/// Copies until either side fails or `from` ends. All that was read is written before the next read can fail.
async fn pass(from: &mut (impl AsyncRead + Unpin), to: &mut (impl AsyncWrite + Unpin)) {
    let mut buffer = vec![0; BUFFER_BYTES];
    while let Ok(count @ 1..) = from.read(&mut buffer).await {
        if to.write_all(&buffer[..count]).await.is_err() || to.flush().await.is_err() {
            break;
        }
    }
    to.shutdown().await.ok();
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::io::{DuplexStream, duplex};

    use super::*;

    async fn rest(stream: &mut DuplexStream) -> String {
        let mut text = String::new();
        stream.read_to_string(&mut text).await.unwrap();
        text
    }

    #[tokio::test]
    async fn a_pods_last_words_reach_a_caller_who_is_still_sending() {
        let (mut caller, near) = duplex(4);
        let (mut pod, far) = duplex(64);
        pod.write_all(b"the workspace is suspending").await.unwrap();
        drop(pod);
        tokio::spawn(tunnel(near, far, pending(), Duration::ZERO));

        caller.write_all(&[0; 1000]).await.unwrap();
        assert_eq!(rest(&mut caller).await, "the workspace is suspending");
    }

    #[tokio::test]
    async fn a_caller_who_is_no_longer_let_in_hears_the_pod_but_cannot_reach_it() {
        let (mut caller, near) = duplex(64);
        let (mut pod, far) = duplex(64);
        tokio::spawn(tunnel(near, far, ready(()), Duration::from_secs(60)));
        pod.write_all(b"its cursor was deleted").await.unwrap();
        pod.shutdown().await.unwrap();
        assert_eq!(rest(&mut caller).await, "its cursor was deleted");

        caller.write_all(b"another command").await.unwrap();
        drop(caller);
        assert_eq!(rest(&mut pod).await, "");
    }
}
