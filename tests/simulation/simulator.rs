//! The clocks and the event queue.

use std::collections::BTreeMap;

use steadfetch::call::protocol::CallEvent;
use steadfetch::http::time::Millis;

use crate::checker::{Invariant, InvariantChecker};
use crate::host::Tab;
use crate::host::call::{CommandId, HostCall};
use crate::host::journal::{Step, StoredRecord};
use crate::host::resolution::{KeyState, Lookup};
use crate::host::run::Run;
use crate::host::session::Session;
use crate::injected_bug::InjectedBug;
use crate::network::{Network, Packet};
use crate::request::Response;
use crate::rng::SeededRng;
use crate::scenario::Scenario;
use crate::server::Server;
use crate::user::UserAction;

/// The wall clock when a history begins.
const EPOCH: Millis = 1.8e12;

/// No history that terminates has this many events.
const MAX_EVENT_COUNT: u64 = 200_000;

/// Each `usize` is an index into the [`Simulator`]'s list of that name.
#[derive(Clone, Debug)]
pub enum Event {
    UserAction {
        tab: usize,
        action: UserAction,
    },
    CommandCompleted(CommandId, CallEvent),
    ResponseReceived(Packet, Response),
    TimerFired {
        call: usize,
        due_time: Millis,
    },
    Wakeup {
        call: usize,
    },
    /// The call must have finished by now.
    DeadlineCheck {
        call: usize,
    },
    RefreshEnded {
        refresh: usize,
    },
    RequestArrived(Packet),
    HandlerFinished(Packet),
    GatewayTimedOut(Packet),
    LookupArrived(Lookup),
    LookupReturned(Lookup, KeyState),
    BackgroundLookupDue {
        tab: usize,
        page_id: usize,
        failure_count: u32,
    },
    TransactionCommitted {
        run: usize,
        step: Step,
    },
    TaskResumed {
        run: usize,
    },
    /// The tab receives a broadcast, or its view of the operation changes with time.
    RecordChanged {
        tab: usize,
    },
}

pub struct Simulator {
    pub rng: SeededRng,
    pub scenario: Scenario,
    pub checker: InvariantChecker,
    /// The pages' monotonic clock, which stops while the device sleeps.
    pub now: Millis,
    pub sleep_time: Millis,
    /// The error of the device's wall clock.
    pub clock_skew: Millis,
    pub tabs: [Tab; 2],
    pub storage: StoredRecord,
    pub session: Session,
    pub calls: Vec<HostCall>,
    pub runs: Vec<Run>,
    /// The version of each step's body in the form.
    pub form: [u32; 3],
    pub network: Network,
    pub server: Server,
    bug: Option<InjectedBug>,
    /// By time, then by the order of scheduling. The bits of positive floats sort as they do.
    queue: BTreeMap<(u64, u64), Event>,
    event_count: u64,
    is_traced: bool,
}

impl Simulator {
    pub fn new(seed: u64, bug: Option<InjectedBug>, is_traced: bool) -> Self {
        let mut rng = SeededRng::new(seed);
        let scenario = Scenario::from_rng(&mut rng);
        if is_traced {
            println!("{scenario:?}");
        }
        Self {
            checker: InvariantChecker::new(scenario.clone()),
            rng,
            scenario,
            now: 0.0,
            sleep_time: 0.0,
            clock_skew: 0.0,
            tabs: [(); 2].map(|()| Tab::new(0, EPOCH)),
            storage: StoredRecord::default(),
            session: Session::default(),
            calls: Vec::new(),
            runs: Vec::new(),
            form: [0; 3],
            network: Network::default(),
            server: Server::default(),
            bug,
            queue: BTreeMap::new(),
            event_count: 0,
            is_traced,
        }
    }

    pub fn get_true_time(&self) -> Millis {
        EPOCH + self.now + self.sleep_time
    }

    pub fn get_wall_time(&self) -> Millis {
        self.get_true_time() + self.clock_skew
    }

    pub fn has_bug(&self, bug: InjectedBug) -> bool {
        self.bug == Some(bug)
    }

    pub fn write_trace(&self, line: std::fmt::Arguments) {
        if self.is_traced {
            println!("{:>10.0} {line}", self.now);
        }
    }

    pub fn schedule_at(&mut self, time: Millis, event: Event) {
        self.event_count += 1;
        self.queue.insert((time.max(self.now).to_bits(), self.event_count), event);
    }

    /// Schedules `event` after a random delay below `max_delay` ms.
    pub fn schedule_within(&mut self, max_delay: usize, event: Event) {
        let time = self.now + self.rng.next_millis(max_delay);
        self.schedule_at(time, event);
    }

    pub fn run_history(&mut self) {
        self.checker.statistics.count_variant("server", self.scenario.server.name);
        self.schedule_user_actions();
        self.drain_events();
        self.check_recovery();
    }

    /// Dispatches events until there are none, or an invariant is violated.
    pub fn drain_events(&mut self) {
        while self.checker.violation.is_none()
            && let Some(((time, _), event)) = self.queue.pop_first()
        {
            self.now = f64::from_bits(time).max(self.now);
            let is_bounded = self.event_count < MAX_EVENT_COUNT;
            self.checker.check_invariant(
                is_bounded,
                Invariant::Termination,
                "the events do not end",
            );
            self.dispatch_event(event);
        }
    }

    fn dispatch_event(&mut self, event: Event) {
        use Event::*;
        if !matches!(event, TimerFired { .. } | DeadlineCheck { .. } | CommandCompleted(..)) {
            self.write_trace(format_args!("{event:?}"));
        }
        match event {
            UserAction { tab, action } => self.perform_action(tab, action),
            CommandCompleted(command, event) => self.complete_command(command, &event),
            ResponseReceived(packet, response) => self.receive_response(packet, response),
            TimerFired { call, due_time } => self.fire_timer(call, due_time),
            Wakeup { call } => self.dispatch_call_event(call, &CallEvent::Tick),
            DeadlineCheck { call } => self.check_deadline(call),
            RefreshEnded { refresh } => self.end_refresh(refresh),
            RequestArrived(packet) => self.receive_request(packet),
            HandlerFinished(packet) => self.finish_handler(packet),
            GatewayTimedOut(packet) => self.send_gateway_timeout(packet),
            LookupArrived(lookup) => self.receive_lookup(lookup),
            LookupReturned(lookup, state) => self.complete_lookup(lookup, state),
            BackgroundLookupDue { tab, page_id, failure_count } => {
                self.start_background_lookups(tab, page_id, failure_count);
            }
            TransactionCommitted { run, step } => self.commit_step(run, step),
            TaskResumed { run } => self.resume_task(run),
            RecordChanged { tab } => self.refresh_record(tab),
        }
    }
}
