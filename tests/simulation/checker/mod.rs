//! The invariants. The checker compares what the server did with what callers were told, and reads
//! none of the core's state.

mod calls;
mod effects;
mod limits;
mod needless_failures;
mod results;

pub use calls::CallObservation;
use steadfetch::http::time::Millis;

use crate::request::{Intent, Key, Request};
use crate::scenario::Scenario;
use crate::statistics::Statistics;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    /// An intent takes effect at most once.
    AtMostOnce,
    /// A write with an unknown outcome is sent again only with a supported, unexpired key.
    SafeRetry,
    /// Every `outcome` and `status` is true, with or without resolution, and stays true.
    TrueOutcome,
    /// Every write of a succeeded run was applied, unless the function caught its rejection.
    CompleteSuccess,
    /// No response is delivered to a different request.
    OwnResponse,
    /// No write is sent as another user.
    SameUser,
    /// Writes to one URL take effect in call order, and only a sent write supersedes another.
    WriteOrder,
    /// A page never exceeds its `maxConcurrency` or its `rateLimit`.
    ConfiguredLimits,
    /// Calls whose credentials were refused together share one run of `onUnauthorized`.
    SharedRefresh,
    /// A call does not fail, or stay unknown, where a documented rule prevents that.
    NoNeedlessFailure,
    /// Every call ends by its deadline, and once the faults stop the operation can succeed.
    Termination,
}

pub type Violation = (Invariant, &'static str);

/// What no client can prevent. Each excuses only the effects that it caused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exception {
    /// The browser sent two copies, and the server had no key by which to drop one.
    HiddenCopyWithoutKey,
    /// A hidden copy was applied, and the last copy was rejected.
    HiddenCopyApplied,
    /// The server ran a key's handler again after a 500.
    HandlerRerun,
    /// The server deleted a key that, by the page's clock, had not expired.
    KeyExpiredEarly,
    /// A rerun changed an applied write, and made it after repeating a later one. That cannot be
    /// told from skipping the applied write and making a new one.
    ChangedAndReordered,
}

struct KeyObservation {
    purchase: Option<usize>,
    /// The wall clock at its creation or at its first send, whichever is later.
    created_at: Millis,
    /// A caller has been told that it was applied.
    is_acknowledged: bool,
    has_expired: bool,
}

/// One `fetch`.
#[derive(Clone, Copy)]
struct Attempt {
    call: usize,
    key: Key,
    intent: Intent,
    request: Request,
    sent_at: Millis,
    /// The page received a response that rejects it.
    is_rejected: bool,
    /// A caller has been told that it was not applied.
    is_reported_unapplied: bool,
}

/// A row in the server's database.
#[derive(Clone, Copy)]
struct AppliedEffect {
    attempt: usize,
    is_hidden_copy: bool,
    exception: Option<Exception>,
}

pub struct InvariantChecker {
    /// The first violation.
    pub violation: Option<Violation>,
    pub statistics: Statistics,
    pub calls: Vec<CallObservation>,
    /// Increases at each success, and whenever the user starts over.
    pub purchase: usize,
    pub has_succeeded: bool,
    pub has_user_changed: bool,
    /// The total magnitude of the device's sleeps and clock changes.
    pub clock_jump_sum: Millis,
    pub was_clock_set: bool,
    /// When the last purchase succeeded, unless a run has begun since.
    succeeded_at: Option<Millis>,
    scenario: Scenario,
    keys: Vec<KeyObservation>,
    attempts: Vec<Attempt>,
    effects: Vec<AppliedEffect>,
}

impl InvariantChecker {
    pub fn new(scenario: Scenario) -> Self {
        Self {
            violation: None,
            statistics: Statistics::default(),
            calls: Vec::new(),
            purchase: 0,
            has_succeeded: false,
            has_user_changed: false,
            clock_jump_sum: 0.0,
            was_clock_set: false,
            succeeded_at: None,
            scenario,
            keys: Vec::new(),
            attempts: Vec::new(),
            effects: Vec::new(),
        }
    }

    pub fn check_invariant(
        &mut self,
        condition: bool,
        invariant: Invariant,
        message: &'static str,
    ) {
        if !condition {
            self.violation.get_or_insert((invariant, message));
        }
    }

    fn require_exception(&mut self, exception: Option<Exception>, violation: Violation) {
        match exception {
            Some(exception) => self.statistics.count_variant("exception", exception),
            None => self.check_invariant(false, violation.0, violation.1),
        }
    }

    pub fn create_key(&mut self, purchase: Option<usize>, created_at: Millis) -> Key {
        let key =
            KeyObservation { purchase, created_at, is_acknowledged: false, has_expired: false };
        self.keys.push(key);
        self.keys.len() - 1
    }

    pub fn get_key_purchase(&self, key: Key) -> Option<usize> {
        self.keys[key].purchase
    }

    /// Returns true if a POST without a caller-supplied key carries a generated one.
    pub fn sends_generated_keys(&self) -> bool {
        self.scenario.options.idempotency.unwrap_or(!self.scenario.needs_cors)
    }

    /// The next run is a new purchase: the last one has succeeded, or the user has started over.
    pub fn begin_purchase(&mut self, succeeded_at: Option<Millis>) {
        self.purchase += 1;
        self.succeeded_at = succeeded_at;
        self.has_succeeded |= succeeded_at.is_some();
    }
}
