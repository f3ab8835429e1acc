//! How the servers that people use treat an idempotency key.

use steadfetch::http::headers::HeaderName;
use steadfetch::http::response::BodyKind;
use steadfetch::http::time::{Millis, NEVER};

use crate::request::Response;
use crate::rng::SeededRng;

pub const HOUR: Millis = 3_600_000.0;

/// What happens to a key whose handler fails with a 500.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureHandling {
    /// The 500 is stored and replayed.
    Store,
    /// The handler runs again, although it may have committed.
    Rerun,
    /// The handler never runs again, and the 500 is not marked as stored.
    Interrupt,
    /// The effect is rolled back, and the key is released.
    RollBack,
}

#[derive(Clone, Copy, Debug)]
pub struct ServerProfile {
    pub name: &'static str,
    /// For how long it stores a key: 0 if it ignores keys.
    pub retention: Millis,
    /// The response while a key's first request is in progress.
    pub in_progress: Response,
    pub failure_handling: FailureHandling,
    pub replay_header: Option<HeaderName>,
    /// It is `steadfetch/server`, which can look a key up and marks a key's first response too.
    pub has_resolution: bool,
}

impl ServerProfile {
    /// What a vendor does not document is chosen at random.
    pub fn from_rng(rng: &mut SeededRng) -> Self {
        use BodyKind::{InProgress, Other, Uninformative};
        use FailureHandling::{Interrupt, Rerun, RollBack, Store};
        let create_response = |status, body| Response { body, ..Response::new(status) };
        let (explicit, marked) =
            (create_response(409, InProgress), Some(HeaderName::IdempotentReplayed));
        let with_delay = Response { retry_after: Some(1000.0), ..create_response(409, Other) };
        let any_sign = rng.choose_item(&[
            create_response(202, Other),
            create_response(409, Uninformative),
            create_response(409, Other),
            create_response(422, Other),
            create_response(423, Other),
            create_response(500, Other),
        ]);
        let any_handling = rng.choose_item(&[Store, Rerun]);
        let any_header = rng.choose_item(&[
            None,
            None,
            Some(HeaderName::IdempotencyReplayed),
            Some(HeaderName::XIdempotentReplayed),
        ]);
        let (name, hours, in_progress, failure_handling, replay_header) = rng.choose_item(&[
            ("IETF draft", 48.0, explicit, Store, None),
            ("Stripe", 24.0, explicit, Store, marked),
            ("Adyen", 168.0, create_response(422, InProgress), any_handling, any_header),
            ("PayPal", 6.0, any_sign, any_handling, any_header),
            ("express-idempotency", NEVER, explicit, Rerun, None),
            ("@node-idempotency", 24.0, with_delay, Store, marked),
            ("Lambda Powertools", 1.0, any_sign, Rerun, any_header),
            ("no idempotency support", 0.0, explicit, Rerun, None),
            ("steadfetch/server, external", 24.0, with_delay, Interrupt, marked),
            ("steadfetch/server, transaction", 24.0, with_delay, RollBack, marked),
        ]);
        let has_resolution = matches!(failure_handling, Interrupt | RollBack);
        let retention = hours * HOUR;
        Self { name, retention, in_progress, failure_handling, replay_header, has_resolution }
    }

    /// Returns true if it reports a request in progress with a 2xx, which only `classify` detects.
    pub fn needs_classify(&self) -> bool {
        self.in_progress.status < 400
    }

    pub fn supports_keys(&self) -> bool {
        self.retention > 0.0
    }
}
