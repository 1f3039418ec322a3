//! A worker's end of one call: frames, messages and bulk data over a blocking socket.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::{CHUNK_BYTES, FRAME_BYTES, Failure};

pub struct Channel {
    pub socket: UnixStream,
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket }
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut frame = vec![0; self.frame_length()?.min(FRAME_BYTES)];
        self.socket.read_exact(&mut frame)?;
        Ok(serde_json::from_slice(&frame)?)
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_frame(&serde_json::to_vec(message)?)
    }

    pub fn reply(&mut self, outcome: io::Result<impl Serialize>) -> io::Result<()> {
        self.send(&outcome.map_err(Failure::from))
    }

    /// Sends what `produce` writes, then whether it succeeded.
    pub fn send_data(
        &mut self,
        produce: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Outgoing(self));
        let outcome = produce(&mut out).and_then(|()| out.flush());
        drop(out);
        self.send_frame(&[])?;
        self.reply(outcome)
    }

    /// Reaches its end only at the closing frame; a connection that breaks first is an error.
    pub fn incoming_data(&mut self) -> impl BufRead {
        BufReader::with_capacity(
            CHUNK_BYTES,
            Incoming {
                channel: self,
                left: 0,
                closed: false,
            },
        )
    }

    fn frame_length(&mut self) -> io::Result<usize> {
        let mut length = [0; 4];
        self.socket.read_exact(&mut length)?;
        Ok(u32::from_be_bytes(length) as usize)
    }

    fn send_frame(&mut self, frame: &[u8]) -> io::Result<()> {
        self.socket.write_all(&(frame.len() as u32).to_be_bytes())?;
        self.socket.write_all(frame)
    }
}

struct Outgoing<'a>(&'a mut Channel);

impl Write for Outgoing<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let Some(chunk) = data.chunks(CHUNK_BYTES).next() else {
            return Ok(0);
        };
        self.0.send_frame(chunk).map(|()| chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Incoming<'a> {
    channel: &'a mut Channel,
    left: usize,
    closed: bool,
}

impl Read for Incoming<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 && !self.closed {
            self.left = self.channel.frame_length()?;
            self.closed = self.left == 0;
        }
        let length = self.left.min(buffer.len());
        self.channel.socket.read_exact(&mut buffer[..length])?;
        self.left -= length;
        Ok(length)
    }
}
