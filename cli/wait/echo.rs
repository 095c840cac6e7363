//! Keeps Ctrl-C from printing `^C`.
//!
//! The progress bar fills its last line, so those two characters would begin another, and the
//! bar would then erase the wrong lines.

use std::io::stderr;

use rustix::{
    process::getpgrp,
    termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr},
};

/// Puts the terminal's settings back when it is dropped.
pub struct QuietInterrupt(Termios);

impl QuietInterrupt {
    /// `None` where standard error is no terminal.
    pub fn begin() -> Option<Self> {
        let before = tcgetattr(stderr()).ok()?;
        let mut quiet = before.clone();
        quiet.local_modes.remove(LocalModes::ECHOCTL);
        set(&quiet).map(|()| Self(before))
    }
}

impl Drop for QuietInterrupt {
    fn drop(&mut self) {
        set(&self.0);
    }
}

/// A job in the background would be stopped for it.
fn set(settings: &Termios) -> Option<()> {
    tcgetpgrp(stderr())
        .ok()
        .filter(|group| *group == getpgrp())?;
    tcsetattr(stderr(), OptionalActions::Now, settings).ok()
}
