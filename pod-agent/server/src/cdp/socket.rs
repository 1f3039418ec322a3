//! A client's WebSocket, within fixed bounds on memory.
//!
//! Libraries give every socket a buffer as large as its largest message, and keep it. Here a frame's memory is
//! granted before it is read, and is given back when Chromium has been sent the message.

use std::io::{self, Cursor};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

/// Playwright sends files of up to 50 MB as Base64 in one message.
const MAX_MESSAGE: usize = 72 << 20;
/// Each client has this much for its messages. Larger ones share [`LARGE_MESSAGES`].
const OWN_BYTES: usize = 2 << 20;
static LARGE_MESSAGES: LazyLock<Arc<Semaphore>> =
    LazyLock::new(|| Arc::new(Semaphore::new(2 * MAX_MESSAGE)));
/// Even an empty frame counts as this much, which bounds their number too.
const LEAST_COST: usize = 512;
const MAX_CONTROL_BYTES: usize = 125;

/// A message that has begun must get its memory and arrive within this.
const MESSAGE_TIME: Duration = Duration::from_secs(60);
/// A client that takes no piece of a message for this long is closed.
const STALL_TIME: Duration = Duration::from_secs(20);
const PIECE: usize = 32 << 10;

/// Why a connection ends, as the client is told.
#[derive(Debug, Clone)]
pub struct Farewell {
    pub code: CloseCode,
    pub reason: String,
}

impl Farewell {
    pub fn new(code: CloseCode, reason: impl ToString) -> Self {
        Self {
            code,
            reason: reason.to_string(),
        }
    }
}

impl From<io::Error> for Farewell {
    fn from(_: io::Error) -> Self {
        Self::new(CloseCode::Away, "the connection was lost")
    }
}

#[derive(Default)]
struct Message {
    text: Vec<u8>,
    memory: Vec<OwnedSemaphorePermit>,
    cost: usize,
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}

pub struct Reader<R> {
    stream: BufReader<R>,
    own: Arc<Semaphore>,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R) -> Self {
        Self {
            stream: BufReader::new(stream),
            own: Arc::new(Semaphore::new(OWN_BYTES)),
        }
    }

    /// The next message. Dropping the future loses the place in the stream.
    pub async fn next(&mut self, pinged: &impl Fn(Vec<u8>)) -> Result<Bytes, Farewell> {
        let (header, length) = self.data_header(pinged).await?;
        if header.opcode != OpCode::Data(Data::Text) {
            return Err(Farewell::new(
                CloseCode::Unsupported,
                "CDP messages must be text",
            ));
        }
        let mut message = Message::default();
        let rest = async {
            let (mut header, mut length) = (header, length);
            loop {
                self.make_room(&mut message, length).await?;
                self.read_payload(&header, length, &mut message.text)
                    .await?;
                if header.is_final {
                    return Ok(());
                }
                (header, length) = self.data_header(pinged).await?;
                if header.opcode != OpCode::Data(Data::Continue) {
                    return Err(broken("a message began within another"));
                }
            }
        };
        let late = |_| {
            let seconds = MESSAGE_TIME.as_secs();
            Farewell::new(
                CloseCode::Again,
                format!("a message took over {seconds} s to be received"),
            )
        };
        timeout(MESSAGE_TIME, rest).await.map_err(late)??;
        Ok(Bytes::from_owner(message))
    }

    /// Reads on, and drops it all. A socket that closed with unread data would lose what it had last sent.
    pub async fn discard(&mut self) {
        drop(tokio::io::copy_buf(&mut self.stream, &mut tokio::io::sink()).await);
    }

    async fn make_room(&mut self, message: &mut Message, length: usize) -> Result<(), Farewell> {
        let cost = length.max(LEAST_COST);
        message.cost = message.cost.saturating_add(cost);
        if message.cost > MAX_MESSAGE {
            let reason = format!("a message is over {} MiB", MAX_MESSAGE >> 20);
            return Err(Farewell::new(CloseCode::Size, reason));
        }
        let memory = if message.cost <= OWN_BYTES {
            &self.own
        } else {
            &*LARGE_MESSAGES
        };
        let granted = memory.clone().acquire_many_owned(cost as u32).await;
        message.memory.extend(granted);
        Ok(())
    }

    /// Deals with control frames until one with data begins.
    async fn data_header(
        &mut self,
        pinged: &impl Fn(Vec<u8>),
    ) -> Result<(FrameHeader, usize), Farewell> {
        loop {
            let (header, length) = self.header().await?;
            let OpCode::Control(control) = header.opcode else {
                return Ok((header, length));
            };
            if length > MAX_CONTROL_BYTES {
                return Err(broken("a control frame is too long"));
            }
            let mut payload = Vec::new();
            self.read_payload(&header, length, &mut payload).await?;
            match control {
                Control::Ping => pinged(payload),
                Control::Close => return Err(Farewell::new(CloseCode::Normal, "")),
                Control::Pong | Control::Reserved(_) => {}
            }
        }
    }

    async fn header(&mut self) -> Result<(FrameHeader, usize), Farewell> {
        let mut bytes = Vec::with_capacity(14);
        loop {
            bytes.push(self.stream.read_u8().await?);
            if let Some((header, length)) =
                FrameHeader::parse(&mut Cursor::new(&bytes)).map_err(broken)?
            {
                return Ok((header, usize::try_from(length).unwrap_or(usize::MAX)));
            }
        }
    }

    async fn read_payload(
        &mut self,
        header: &FrameHeader,
        length: usize,
        into: &mut Vec<u8>,
    ) -> Result<(), Farewell> {
        let mask = header.mask.ok_or_else(|| broken("a frame is not masked"))?;
        let start = into.len();
        into.resize(start + length, 0);
        self.stream.read_exact(&mut into[start..]).await?;
        let (words, rest) = into[start..].as_chunks_mut();
        for word in words {
            *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
        }
        for (byte, mask) in rest.iter_mut().zip(mask) {
            *byte ^= mask;
        }
        Ok(())
    }
}

fn broken(cause: impl ToString) -> Farewell {
    Farewell::new(CloseCode::Protocol, cause)
}

pub struct Writer<W>(BufWriter<W>);

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub fn new(stream: W) -> Self {
        Self(BufWriter::with_capacity(PIECE, stream))
    }

    pub async fn text(&mut self, text: &[u8]) -> io::Result<()> {
        self.frame(OpCode::Data(Data::Text), text).await
    }

    pub async fn control(&mut self, kind: Control, payload: &[u8]) -> io::Result<()> {
        self.frame(OpCode::Control(kind), payload).await
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        timeout(STALL_TIME, self.0.flush()).await?
    }

    pub async fn close(&mut self, Farewell { code, reason }: &Farewell) -> io::Result<()> {
        let reason = &reason[..reason.floor_char_boundary(MAX_CONTROL_BYTES - 2)];
        let payload = [&u16::from(*code).to_be_bytes(), reason.as_bytes()].concat();
        self.control(Control::Close, &payload).await?;
        self.0.shutdown().await
    }

    async fn frame(&mut self, opcode: OpCode, payload: &[u8]) -> io::Result<()> {
        let header = FrameHeader {
            opcode,
            ..FrameHeader::default()
        };
        let mut head = Vec::new();
        header
            .format(payload.len() as u64, &mut head)
            .map_err(io::Error::other)?;
        for piece in std::iter::once(&head[..]).chain(payload.chunks(PIECE)) {
            timeout(STALL_TIME, self.0.write_all(piece)).await??;
        }
        Ok(())
    }
}
