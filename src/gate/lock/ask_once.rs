//! age asks for an SSH key's passphrase again for every recipient of every file that it tries.

use std::sync::{Arc, OnceLock};

use age::Callbacks;
use age::secrecy::SecretString;

/// Repeats the first answer.
#[derive(Clone)]
pub(super) struct AskOnce<C> {
    callbacks: C,
    answer: Arc<OnceLock<Option<SecretString>>>,
}

impl<C> AskOnce<C> {
    pub fn new(callbacks: C) -> Self {
        Self { callbacks, answer: Arc::default() }
    }
}

impl<C: Callbacks> Callbacks for AskOnce<C> {
    fn display_message(&self, message: &str) {
        self.callbacks.display_message(message);
    }

    fn confirm(&self, message: &str, yes: &str, no: Option<&str>) -> Option<bool> {
        self.callbacks.confirm(message, yes, no)
    }

    fn request_public_string(&self, description: &str) -> Option<String> {
        self.callbacks.request_public_string(description)
    }

    fn request_passphrase(&self, description: &str) -> Option<SecretString> {
        self.answer.get_or_init(|| self.callbacks.request_passphrase(description)).clone()
    }
}
