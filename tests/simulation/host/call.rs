//! Executes a call's commands, and reports each result unless its command has been abandoned.

use std::rc::Rc;

use steadfetch::call::Call;
use steadfetch::call::caller_keys::CallerKey;
use steadfetch::call::protocol::{CallCommand, CallEvent, CallResult, Environment};
use steadfetch::call::settings::CallRequest;
use steadfetch::http::outcome::ErrorKind;
use steadfetch::http::time::{Millis, NEVER};

use crate::checker::{CallObservation, Invariant};
use crate::injected_bug::InjectedBug;
use crate::network::Packet;
use crate::request::{Intent, Key, Request, Response, Token, URL_COUNT};
use crate::simulator::{Event, Simulator};

const PATHS: [&str; URL_COUNT] = ["/a", "/b", "/c", "/documents/1", "/documents/2"];

/// A browser queues the requests to one origin beyond this number.
const BROWSER_CONNECTION_COUNT: usize = 6;

/// One command of one call.
#[derive(Clone, Copy, Debug)]
pub struct CommandId {
    pub call: usize,
    sequence: u32,
}

/// The host's state for a call. The checker has a [`CallObservation`] at the same index.
pub struct HostCall {
    pub core: Call,
    pub request: Request,
    pub tab: usize,
    pub run: Option<usize>,
    /// It has finished, or its page has been terminated.
    pub is_finished: bool,
    /// The value of `scope`, if that is set.
    pub scope: Option<usize>,
    /// The token that it sends, and the one that `headers` last returned.
    pub token: Option<Token>,
    pub prepared_token: Token,
    sequence: u32,
    timer_due_time: Millis,
}

impl Simulator {
    /// Creates a call, and returns its index. The caller sets it up and reports `Ready`.
    pub fn create_call(
        &mut self,
        tab: usize,
        run: Option<usize>,
        request: Request,
        caller_key: Option<Key>,
    ) -> usize {
        let (index, scenario) = (self.calls.len(), &self.scenario);
        let mut options = scenario.options;
        if self.has_bug(InjectedBug::UndeclaredSupportAssumed) {
            options.idempotency = Some(true);
        }
        // The operation belongs to user 0.
        let user = if run.is_some() { 0 } else { self.session.token.user };
        let scope = scenario.has_scope.then_some(user);
        let key_offset = if self.has_bug(InjectedBug::CallerKeyNotRemembered) { index } else { 0 };
        let group = if self.has_bug(InjectedBug::RefreshNotShared) { index } else { 0 };
        let call_request = CallRequest {
            method: request.method,
            origin: "https://api.test".into(),
            path: PATHS[request.url].into(),
            needs_cors: scenario.needs_cors,
            has_scope: scenario.has_scope,
            is_in_operation: run.is_some(),
            caller_key: caller_key.map(|key| CallerKey {
                id: (key + 1000 * key_offset) as f64,
                fingerprint: request.get_fingerprint(),
            }),
            resource: self.get_resource(request, scope),
            has_provisional_resource: scenario.identifies_user_by_headers,
            request_hash: request.get_fingerprint(),
            user_hash: (!scenario.identifies_user_by_headers).then_some(scope.unwrap_or(0) as f64),
            connection_pool: Some(0.0),
            refresh_group: scenario.has_on_unauthorized.then_some(group as f64),
            delivery: scenario.delivery,
            callbacks: scenario.callbacks,
            ..CallRequest::default()
        };
        let (shared, environment) = (Rc::clone(&self.tabs[tab].shared), self.get_environment());
        self.calls.push(HostCall {
            core: Call::new(index as u32, &options, call_request, shared, self.now, environment),
            request,
            tab,
            run,
            is_finished: false,
            scope,
            token: None,
            prepared_token: Token::default(),
            sequence: 0,
            timer_due_time: NEVER,
        });
        let page = (tab, self.tabs[tab].page_id);
        let mut observation = CallObservation::new(request, page, self.now);
        (observation.run, observation.scope) = (run, scope);
        observation.has_caller_key = caller_key.is_some();
        self.checker.calls.push(observation);
        self.write_trace(format_args!("  call {index} of run {run:?}: {request:?}"));
        self.check_deadline(index);
        self.set_timer(index);
        index
    }

    /// Identifies the URL of `request` for `user`.
    pub fn get_resource(&self, request: Request, user: Option<usize>) -> Option<f64> {
        let resource = (request.url + URL_COUNT * user.map_or(0, |user| user + 1)) as f64;
        (!self.has_bug(InjectedBug::ResourceNotIdentified)).then_some(resource)
    }

    /// Starts a call outside the operation.
    pub fn start_plain_call(&mut self, tab: usize, request: Request, caller_key: Option<Key>) {
        let index = self.create_call(tab, None, request, caller_key);
        let key = caller_key.unwrap_or_else(|| self.checker.create_key(None, self.get_wall_time()));
        let ready = CallEvent::Ready { upload_size: 0.0, prior_outcome: None, retry_window: None };
        self.set_up_call(index, key, Intent::Plain { key }, &ready);
    }

    pub fn set_up_call(&mut self, index: usize, key: Key, intent: Intent, ready: &CallEvent) {
        let user = self.calls[index].scope.unwrap_or(self.session.token.user);
        self.checker.record_setup(index, key, intent, user);
        self.dispatch_call_event(index, ready);
    }

    pub fn dispatch_to_calls(&mut self, event: &CallEvent, filter: impl Fn(&HostCall) -> bool) {
        for index in 0..self.calls.len() {
            if filter(&self.calls[index]) {
                self.dispatch_call_event(index, event);
            }
        }
    }

    pub fn is_awaited(&self, command: CommandId) -> bool {
        let call = &self.calls[command.call];
        !call.is_finished && call.sequence == command.sequence
    }

    pub fn complete_command(&mut self, command: CommandId, event: &CallEvent) {
        if self.is_awaited(command) {
            self.dispatch_call_event(command.call, event);
        }
    }

    pub fn receive_response(&mut self, packet: Packet, response: Response) {
        if let Some(command) = packet.receiver.filter(|&command| self.is_awaited(command)) {
            self.checker.record_response(packet.attempt, response, self.now);
            self.complete_command(
                command,
                &CallEvent::ResponseReceived { head: response.to_head() },
            );
        }
    }

    pub fn fire_timer(&mut self, index: usize, due_time: Millis) {
        if self.calls[index].timer_due_time == due_time {
            self.calls[index].timer_due_time = NEVER;
            self.dispatch_call_event(index, &CallEvent::Tick);
        }
    }

    /// Checks that the call has finished if it must have, and otherwise schedules the next check.
    pub fn check_deadline(&mut self, index: usize) {
        let time = self.checker.get_latest_end(index);
        if !self.calls[index].is_finished {
            self.checker.check_invariant(
                self.now < time,
                Invariant::Termination,
                "a call missed its deadline",
            );
            self.schedule_at(time, Event::DeadlineCheck { call: index });
        }
    }

    fn get_environment(&mut self) -> Environment {
        Environment {
            now: self.now,
            wall_time: self.get_wall_time(),
            random: self.rng.next_fraction(),
            is_offline: self.network.is_reported_offline,
        }
    }

    pub fn dispatch_call_event(&mut self, index: usize, event: &CallEvent) {
        if self.calls[index].is_finished {
            return;
        }
        let environment = self.get_environment();
        let call = &mut self.calls[index];
        let command = call.core.handle_event(event, environment);
        let is_continued =
            matches!(command, CallCommand::Continue | CallCommand::Send { is_hedge: true, .. });
        call.sequence += u32::from(!is_continued);
        let id = CommandId { call: index, sequence: call.sequence };
        for other in call.core.take_wakeups() {
            self.schedule_at(self.now, Event::Wakeup { call: other as usize });
        }
        self.write_trace(format_args!("  call {index}: {event:?} -> {command:?}"));
        if let CallEvent::HeadersPrepared { .. } = event {
            self.adopt_token(index);
        }
        self.checker.record_transition(index, event, command);
        self.set_timer(index);
        self.execute_command(id, command);
    }

    fn set_timer(&mut self, index: usize) {
        let call = &mut self.calls[index];
        let due_time = call.core.get_wake_time();
        if std::mem::replace(&mut call.timer_due_time, due_time) != due_time && due_time.is_finite()
        {
            let lag = self.rng.next_millis(self.scenario.max_timer_lag as usize);
            self.schedule_at(due_time + lag, Event::TimerFired { call: index, due_time });
        }
    }

    fn execute_command(&mut self, id: CommandId, command: CallCommand) {
        let response = self.checker.calls[id.call].response.unwrap_or_default();
        match command {
            CallCommand::PrepareHeaders => self.prepare_headers(id),
            CallCommand::Send { .. } => self.send_request(id),
            CallCommand::ReadBody => self.read_body(id, response),
            CallCommand::RunClassify => {
                let classification = response.classification;
                self.run_callback(id, CallEvent::Classified { classification });
            }
            CallCommand::RunAfterResponse => self.run_callback(id, CallEvent::Completed),
            CallCommand::RunRetryCallbacks { would_retry, .. } => {
                let should_retry = self.rng.choose_item(&[would_retry, would_retry, true, false]);
                let delay = self.rng.choose_item(&[None, Some(0.0), Some(5000.0)]);
                self.run_callback(id, CallEvent::RetryDecided { should_retry, delay });
            }
            CallCommand::RefreshCredentials { new_run } => self.refresh_credentials(id, new_run),
            CallCommand::ResolveKey { age } => self.start_call_lookup(id, age),
            CallCommand::Wait { .. } | CallCommand::Continue => {}
            CallCommand::Finish { result } => self.finish_call(id.call, result),
        }
    }

    /// Runs the caller's own code, which may be slow, throw, or never return.
    pub fn run_callback(&mut self, id: CommandId, mut result: CallEvent) {
        if self.has_bug(InjectedBug::NoTimerDuringCallbacks) {
            self.calls[id.call].timer_due_time = NEVER;
        }
        if self.rng.next_bool(self.scenario.fault_rates.failed_callback) {
            if self.scenario.get_total_timeout().is_finite() && self.rng.next_bool(0.5) {
                return;
            }
            result = CallEvent::Failed { kind: ErrorKind::Callback };
        }
        let is_slow = self.rng.next_bool(self.scenario.fault_rates.slow_callback);
        self.schedule_within(if is_slow { 40_000 } else { 3 }, Event::CommandCompleted(id, result));
    }

    fn send_request(&mut self, id: CommandId) {
        let (call, wall_time) = (&self.calls[id.call], self.get_wall_time());
        let is_running = |other: &&HostCall| other.tab == call.tab && !other.is_finished;
        if self.calls.iter().filter(is_running).count() > BROWSER_CONNECTION_COUNT {
            self.checker.calls[id.call].was_queued = true;
        }
        let (mut key, _) = self.checker.calls[id.call].write.expect("Send must follow Ready");
        if call.core.get_send_count() > 1 && self.has_bug(InjectedBug::NewKeyPerAttempt) {
            key = self.checker.create_key(None, wall_time);
        }
        let (settings, token) = (call.core.get_settings(), call.token.unwrap_or_default());
        let packet = Packet {
            attempt: self.checker.record_attempt(id.call, key, token.user, self.now, wall_time),
            request: call.request,
            key: (settings.generates_key || settings.supports_key()).then_some(key),
            token,
            is_in_operation: call.run.is_some(),
            is_hidden_copy: false,
            receiver: Some(id),
        };
        self.transmit_request(packet);
    }

    fn read_body(&mut self, id: CommandId, response: Response) {
        let result = if self.rng.next_bool(self.scenario.fault_rates.broken_body) {
            let network_error = Some(CallEvent::NetworkError);
            let too_large = Some(CallEvent::BodyTooLarge);
            self.rng.choose_item(&[network_error.clone(), network_error, too_large, None])
        } else {
            Some(CallEvent::BodyRead { body: response.body })
        };
        if let Some(result) = result {
            self.schedule_within(20, Event::CommandCompleted(id, result));
        }
    }

    fn finish_call(&mut self, index: usize, result: CallResult) {
        self.calls[index].is_finished = true;
        self.checker.check_result(index, result, self.now);
        match self.calls[index].run {
            Some(run) => self.report_write(run, index, result),
            None => self.checker.check_outcome(index, result.outcome),
        }
    }
}
