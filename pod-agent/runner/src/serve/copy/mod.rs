//! Copies a root to another runner in rounds, so that programs can go on running for most of it.
//!
//! The first round sends everything. Each later one sends only what has changed since. The copy is
//! exact once a round has been made with every program stopped.
//!
//! A round is a run of [`Change`]s, each a big-endian `u32` length and as much JSON. A file's change
//! is followed by its data: pieces that each have a `u64` offset, a `u64` length and as many bytes,
//! and then a piece with no length. Holes in a sparse file are the gaps between its pieces.

mod measure;
mod receive;
mod send;

use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

pub use self::measure::room;
use self::receive::Receiver;
use self::send::Sender;
use super::channel::Channel;
use super::listing::Selection;
use crate::protocol::{Delivery, Round};

/// The pod-agent gives up on a silent worker, so a long walk shows this often that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Names are relative to the root. A name that is in use is removed before it is used again.
#[derive(Serialize, Deserialize)]
enum Change {
    Remove {
        name: OsString,
    },
    /// A new folder, or new attributes for one that is there.
    Folder {
        name: OsString,
        attributes: Attributes,
    },
    File {
        name: OsString,
        attributes: Attributes,
        size: u64,
    },
    Symlink {
        name: OsString,
        target: OsString,
        modified: SystemTime,
    },
    HardLink {
        name: OsString,
        original: OsString,
    },
    Heartbeat,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Attributes {
    mode: u32,
    modified: SystemTime,
}

impl Attributes {
    fn of(found: &Metadata) -> io::Result<Self> {
        Ok(Self {
            mode: found.permissions().mode() & 0o7777,
            modified: found.modified()?.max(SystemTime::UNIX_EPOCH),
        })
    }
}

/// Says when it is time for the next heartbeat.
struct Pulse(Instant);

impl Pulse {
    fn is_due(&mut self) -> bool {
        let is_due = self.0.elapsed() >= HEARTBEAT;
        if is_due {
            self.0 = Instant::now();
        }
        is_due
    }
}

/// Serves `Request::SendCopy` until the pod-agent hangs up.
pub fn send(mut channel: Channel, files: &Selection) -> io::Result<()> {
    let size = measure::size(files, || channel.reply(Ok(None::<u64>)));
    channel.reply(size.map(Some))?;
    let mut sender = Sender::new(files);
    loop {
        let round: Round = channel.receive()?;
        channel.send_data(|out| sender.round(round, out))?;
    }
}

/// Serves `Request::ReceiveCopy`. If the pod-agent hangs up before the end, the root is unchanged.
pub fn receive(mut channel: Channel, root: &Path) -> io::Result<()> {
    let outcome = receive_rounds(&mut channel, root);
    channel.reply(outcome)
}

fn receive_rounds(channel: &mut Channel, root: &Path) -> io::Result<()> {
    let mut receiver = Receiver::new(root)?;
    loop {
        match channel.receive()? {
            Delivery::Round => receiver.round(channel.incoming_data())?,
            Delivery::End => return receiver.commit(),
        }
        channel.reply(Ok(()))?;
    }
}
