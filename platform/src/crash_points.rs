use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

/// Named places between two durable steps, at which a test can stop the work.
#[derive(Clone, Debug, Default)]
pub struct CrashPoints(Arc<Mutex<Option<Armed>>>);

#[derive(Debug)]
struct Armed {
    name: &'static str,
    reached: bool,
}

impl CrashPoints {
    /// From now on, nothing gets past `name`.
    pub fn arm(&self, name: &'static str) {
        *self.0.lock() = Some(Armed { name, reached: false });
    }

    /// Whether any work has stopped at the armed point.
    pub fn was_reached(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|armed| armed.reached)
    }

    /// Fails if `name` is armed.
    pub fn pass(&self, name: &'static str) -> io::Result<()> {
        match self.0.lock().as_mut() {
            Some(armed) if armed.name == name => {
                armed.reached = true;
                Err(io::Error::other(format!("stopped at the crash point {name}")))
            }
            _ => Ok(()),
        }
    }
}
