//! Remembers answers for a short while. Callers who ask the same question at once share one look-up.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use agora_api::Result;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

/// How long a revoked token or role may still work, and a new one not yet.
const LIFE: Duration = Duration::from_secs(3);
const ENTRIES: usize = 20_000;

/// Everything is forgotten together, when the oldest answer is too old or there is no more room.
pub struct Memo<K, V>(Mutex<Generation<K, V>>);

struct Generation<K, V> {
    began: Instant,
    answers: HashMap<K, Arc<OnceCell<V>>>,
}

impl<K, V> Default for Generation<K, V> {
    fn default() -> Self {
        Self {
            began: Instant::now(),
            answers: HashMap::new(),
        }
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// A failure is not remembered.
    pub async fn get(&self, key: K, look_up: impl Future<Output = Result<V>>) -> Result<V> {
        let answer = {
            let mut generation = self.0.lock();
            if generation.began.elapsed() > LIFE || generation.answers.len() >= ENTRIES {
                *generation = Generation::default();
            }
            generation.answers.entry(key).or_default().clone()
        };
        answer.get_or_try_init(|| look_up).await.cloned()
    }
}
