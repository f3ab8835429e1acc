//! What is constant throughout a history. Each history omits some faults entirely, since one that
//! is always present would hide the bugs that need a long fault-free sequence.

use steadfetch::call::settings::{Callbacks, Delivery, PolicyOptions};
use steadfetch::http::key::{DEFAULT_TTL, Method};
use steadfetch::http::time::{Millis, NEVER};
use steadfetch::operation::Concurrency;

use crate::rng::SeededRng;
use crate::server_profile::ServerProfile;

/// The probability of each fault, each time that it could occur.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultRates {
    pub dropped_request: f64,
    pub dropped_response: f64,
    pub delayed_request: f64,
    pub hidden_copy: f64,
    pub broken_body: f64,
    pub gateway_error: f64,
    pub unexpected_page: f64,
    pub slow_handler: f64,
    pub handler_rejection: f64,
    pub handler_failure: f64,
    pub redirect: f64,
    pub slow_storage: f64,
    pub failed_storage: f64,
    pub slow_callback: f64,
    pub failed_callback: f64,
    pub missed_broadcast: f64,
}

impl FaultRates {
    fn from_rng(rng: &mut SeededRng) -> Self {
        let mut choose_rate = |max_rate: f64| max_rate * rng.choose_item(&[0.0, 0.0, 0.3, 1.0]);
        Self {
            dropped_request: choose_rate(0.3),
            dropped_response: choose_rate(0.6),
            delayed_request: choose_rate(0.2),
            hidden_copy: choose_rate(0.2),
            broken_body: choose_rate(0.3),
            gateway_error: choose_rate(0.5),
            unexpected_page: choose_rate(0.1),
            slow_handler: choose_rate(0.5),
            handler_rejection: choose_rate(0.4),
            handler_failure: choose_rate(0.3),
            redirect: choose_rate(0.1),
            slow_storage: choose_rate(0.1),
            failed_storage: choose_rate(0.1),
            slow_callback: choose_rate(0.2),
            failed_callback: choose_rate(0.1),
            missed_broadcast: choose_rate(1.0),
        }
    }
}

/// Which of its writes a run makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepSelection {
    All,
    /// A random subset.
    Random,
    /// Those that have not yet succeeded in this page, as a loop over a queue does.
    Remaining,
    /// All, and the first one twice.
    FirstTwice,
}

/// The function that the operation runs.
#[derive(Clone, Debug)]
pub struct Task {
    /// The method of each step. Step `n` writes to URL `n`.
    pub methods: Vec<Method>,
    pub selection: StepSelection,
    /// It takes the form's values as arguments, rather than reading them when it runs.
    pub has_arguments: bool,
    /// The first step's body has a timestamp, so it differs in each run.
    pub has_timestamp: bool,
    pub is_parallel: bool,
    /// It catches its writes' errors and continues.
    pub catches_errors: bool,
    /// How many times a run makes a failed write again.
    pub max_repeats: usize,
    /// It is the one-request form, `api.post(url, { operation })`.
    pub is_single_write: bool,
}

impl Task {
    fn from_rng(rng: &mut SeededRng) -> Self {
        use StepSelection::{All, FirstTwice, Random, Remaining};
        let is_single_write = rng.next_bool(0.25);
        let step_count = if is_single_write { 1 } else { rng.choose_item(&[1, 2, 2, 3]) };
        let methods = [Method::Post, Method::Post, Method::Post, Method::Patch, Method::Put];
        let task = Self {
            methods: (0..step_count).map(|_| rng.choose_item(&methods)).collect(),
            selection: All,
            has_arguments: true,
            has_timestamp: false,
            is_parallel: false,
            catches_errors: false,
            max_repeats: 0,
            is_single_write,
        };
        if is_single_write {
            return task;
        }
        // Of two identical parallel PUTs, the second may supersede the first.
        let rarest = if task.methods[0] == Method::Put { All } else { FirstTwice };
        Self {
            selection: rng.choose_item(&[All, All, All, Random, Random, Remaining, rarest]),
            has_arguments: rng.next_bool(0.5),
            has_timestamp: rng.next_bool(0.15),
            is_parallel: rng.next_bool(0.3),
            catches_errors: rng.next_bool(0.3),
            max_repeats: rng.choose_item(&[0, 0, 1, 3]),
            ..task
        }
    }
}

/// What the `headers` function puts in `Authorization`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenFormat {
    Jwt,
    Opaque,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub server: ServerProfile,
    pub options: PolicyOptions,
    pub callbacks: Callbacks,
    pub delivery: Delivery,
    pub needs_cors: bool,
    /// `None` for a cookie session.
    pub token_format: Option<TokenFormat>,
    pub has_scope: bool,
    /// The client runs on a server with no `scope`, so only its headers identify a user.
    pub identifies_user_by_headers: bool,
    pub has_on_unauthorized: bool,
    pub task: Task,
    pub once: bool,
    pub concurrency: Concurrency,
    /// Web Locks show immediately that a run's tab has been terminated.
    pub has_locks: bool,
    /// How late a timer may fire, as in a hidden tab.
    pub max_timer_lag: Millis,
    pub fault_rates: FaultRates,
}

impl Scenario {
    pub fn from_rng(rng: &mut SeededRng) -> Self {
        use Concurrency::{Join, Latest, Queue, Reject};
        let server = ServerProfile::from_rng(rng);
        let options = generate_options(rng, &server);
        let token_format =
            rng.choose_item(&[None, Some(TokenFormat::Jwt), Some(TokenFormat::Opaque)]);
        let resolve = server.has_resolution && rng.next_bool(0.9);
        let [classify, after_response, should_retry] = [(); 3].map(|()| rng.next_bool(0.2));
        let classify = classify || server.needs_classify();
        let headers = token_format.is_some();
        let has_scope = resolve || rng.next_bool(0.3);
        Self {
            server,
            options,
            callbacks: Callbacks {
                headers,
                classify,
                resolve,
                after_response,
                should_retry,
                ..Callbacks::default()
            },
            delivery: rng.choose_item(&[Delivery::Buffered, Delivery::Stream, Delivery::Fetch]),
            needs_cors: rng.next_bool(0.3),
            token_format,
            has_scope,
            identifies_user_by_headers: headers && !has_scope && rng.next_bool(0.3),
            has_on_unauthorized: rng.next_bool(0.7),
            task: Task::from_rng(rng),
            once: rng.next_bool(0.15),
            concurrency: rng.choose_item(&[Reject, Reject, Reject, Join, Queue, Latest]),
            has_locks: rng.next_bool(0.7),
            max_timer_lag: rng.choose_item(&[0.0, 0.0, 1000.0]),
            fault_rates: FaultRates::from_rng(rng),
        }
    }

    /// `totalTimeout` as the manual defines it.
    pub fn get_total_timeout(&self) -> Millis {
        let default = (3.0 * self.options.timeout.unwrap_or(10_000.0)).max(30_000.0);
        self.options.total_timeout.unwrap_or(default)
    }

    pub fn get_ttl(&self) -> Millis {
        self.options.ttl.unwrap_or(DEFAULT_TTL)
    }

    pub fn has_declared_support(&self) -> bool {
        self.options.idempotency == Some(true)
    }

    /// Returns true if a start waits for a pending run.
    pub fn uses_queue(&self) -> bool {
        matches!(self.concurrency, Concurrency::Queue | Concurrency::Latest)
    }
}

fn generate_options(rng: &mut SeededRng, server: &ServerProfile) -> PolicyOptions {
    let is_declared = server.needs_classify() || (server.supports_keys() && rng.next_bool(0.85));
    let undeclared = rng.choose_item(&[None, None, Some(false)]);
    let retention = Some(server.retention).filter(|_| server.supports_keys());
    let has_sensitive_breaker = rng.next_bool(0.3);
    PolicyOptions {
        idempotency: if is_declared { Some(true) } else { undeclared },
        ttl: rng.choose_item(&[retention, retention, None, Some(20_000.0)]),
        timeout: rng.choose_item(&[None, None, Some(1000.0), Some(40_000.0)]),
        total_timeout: rng.choose_item(&[None, None, None, Some(3000.0), Some(NEVER)]),
        retry: rng.next_bool(0.05).then_some(false),
        attempts: rng.choose_item(&[Some(1), None, None, Some(6)]),
        base_delay: rng.choose_item(&[Some(0.0), None, None]),
        breaker: rng.choose_item(&[None, None, Some(false)]),
        failures: has_sensitive_breaker.then_some(2),
        cooldown: has_sensitive_breaker.then_some(300.0),
        hedge: Some(rng.next_bool(0.6)),
        hedge_delay: rng.choose_item(&[None, Some(100.0)]),
        per_second: rng.next_bool(0.2).then(|| rng.choose_item(&[2.0, 10.0])),
        burst: rng.choose_item(&[None, Some(3)]),
        max_concurrency: rng.next_bool(0.2).then(|| rng.choose_item(&[1, 2])),
        ..PolicyOptions::default()
    }
}
