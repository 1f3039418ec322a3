//! Keeps a bounded part of what a program prints.

use std::collections::VecDeque;
use std::fmt;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};

/// The start and the end of a stream, where causes and results usually are.
pub struct Excerpt {
    each_end: usize,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    head: Vec<u8>,
    skipped: usize,
    tail: VecDeque<u8>,
}

impl Excerpt {
    pub fn new(each_end: usize) -> Self {
        Self {
            each_end,
            kept: Mutex::default(),
        }
    }

    /// Reads to the end, so that the program never blocks on a full pipe.
    pub async fn fill(&self, mut stream: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(length @ 1..) = stream.read(&mut buffer).await {
            let mut kept = self.kept.lock();
            let (head, rest) =
                buffer[..length].split_at(length.min(self.each_end - kept.head.len()));
            kept.head.extend(head);
            kept.tail.extend(rest);
            let excess = kept.tail.len().saturating_sub(self.each_end);
            kept.tail.drain(..excess);
            kept.skipped += excess;
        }
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Kept {
            head,
            skipped,
            tail,
        } = &mut *self.kept.lock();
        let gap = if *skipped > 0 {
            format!("\n[{skipped} bytes left out]\n")
        } else {
            String::new()
        };
        f.write_str(&String::from_utf8_lossy(
            &[head, gap.as_bytes(), tail.make_contiguous()].concat(),
        ))
    }
}
