//! The signed-in user, the `headers` function and `onUnauthorized`.

use steadfetch::call::credentials::CredentialChange;
use steadfetch::call::protocol::CallEvent;
use steadfetch::http::outcome::ErrorKind;
use steadfetch::http::time::Millis;

use super::call::CommandId;
use crate::checker::Invariant;
use crate::injected_bug::InjectedBug;
use crate::request::Token;
use crate::scenario::TokenFormat;
use crate::simulator::{Event, Simulator};

/// The credentials, which all tabs share.
#[derive(Default)]
pub struct Session {
    pub token: Token,
    refreshes: Vec<Refresh>,
    /// For each call: how many refreshes had ended when it last computed its headers.
    ended_count_by_call: Vec<usize>,
    ended_count: usize,
}

/// One run of `onUnauthorized`.
struct Refresh {
    page: (usize, usize),
    run_id: u32,
    /// The deadline of the call that started it.
    deadline: Millis,
    initial_token: Token,
    waiting_commands: Vec<CommandId>,
    end: Option<RefreshEnd>,
}

#[derive(Clone, Copy)]
struct RefreshEnd {
    /// Its ordinal among the refreshes that have ended, from 0.
    ordinal: usize,
    /// The token that it issued, unless it threw.
    token: Option<Token>,
}

impl RefreshEnd {
    fn to_event(self) -> CallEvent {
        self.token.map_or(CallEvent::Failed { kind: ErrorKind::Callback }, |_| CallEvent::Completed)
    }
}

impl Session {
    pub fn issue_token(&mut self, user: usize) -> Token {
        self.token = Token { user, serial: self.token.serial + 1 };
        self.token
    }
}

impl Simulator {
    /// Signs the other user in, unless no client could observe that.
    pub fn switch_user(&mut self) {
        let is_refreshing = self.session.refreshes.iter().any(|refresh| refresh.end.is_none());
        let is_observable = match self.scenario.token_format {
            _ if self.scenario.has_scope => true,
            // A token that `onUnauthorized` returns is taken to be the same user's.
            Some(TokenFormat::Opaque) => !is_refreshing,
            format => format.is_some(),
        };
        if is_observable {
            self.session.issue_token(1 - self.session.token.user);
            self.checker.has_user_changed = true;
        }
    }

    pub fn prepare_headers(&mut self, id: CommandId) {
        let (call, token) = (&mut self.calls[id.call], self.session.token);
        let is_reused = call.core.keeps_previous_headers();
        call.prepared_token = call.token.filter(|_| is_reused).unwrap_or(token);
        let (request, previous_token) = (call.request, call.token);
        let event = if call.scope.is_some_and(|user| user != token.user) {
            CallEvent::ScopeChanged
        } else {
            let previous_token = previous_token.filter(|_| !is_reused).unwrap_or(token);
            let credentials = self.compare_tokens(id.call, previous_token, token);
            let user = Some(token.user).filter(|_| self.scenario.identifies_user_by_headers);
            let resource = user.and_then(|user| self.get_resource(request, Some(user)));
            CallEvent::HeadersPrepared {
                credentials,
                resource,
                user_hash: user.map(|user| user as f64),
            }
        };
        self.session.ended_count_by_call.resize(self.calls.len(), 0);
        if !is_reused {
            self.session.ended_count_by_call[id.call] = self.session.ended_count;
        }
        if self.scenario.callbacks.headers && !is_reused {
            self.run_callback(id, event);
        } else {
            self.complete_command(id, &event);
        }
    }

    fn compare_tokens(&self, call: usize, previous: Token, current: Token) -> CredentialChange {
        let is_cause = |refresh: &Refresh| {
            refresh.page == self.checker.calls[call].page
                && refresh.initial_token == previous
                && refresh.end.is_some_and(|end| end.token == Some(current))
        };
        match self.scenario.token_format {
            _ if previous == current || self.has_bug(InjectedBug::CredentialsNotCompared) => {
                CredentialChange::Unchanged
            }
            None => CredentialChange::Unchanged,
            Some(TokenFormat::Jwt) if previous.user == current.user => {
                CredentialChange::SameSubject
            }
            Some(TokenFormat::Jwt) => CredentialChange::OtherSubject,
            _ if self.session.refreshes.iter().any(is_cause) => CredentialChange::Refreshed,
            _ => CredentialChange::Opaque,
        }
    }

    /// Uses the token that `headers` has just returned, unless the core keeps the previous one.
    pub fn adopt_token(&mut self, index: usize) {
        let call = &mut self.calls[index];
        if call.core.keeps_previous_headers() {
            self.checker.statistics.count_event("previous credentials kept");
        } else {
            call.token = Some(call.prepared_token);
        }
    }

    pub fn refresh_credentials(&mut self, id: CommandId, new_run: Option<u32>) {
        let (page, session) = (self.checker.calls[id.call].page, &mut self.session);
        let latest = session.refreshes.iter_mut().rfind(|refresh| refresh.page == page);
        let is_usable = latest.as_ref().is_some_and(|refresh| match refresh.end {
            Some(end) => end.ordinal >= session.ended_count_by_call[id.call],
            None => self.now < refresh.deadline,
        });
        self.checker.check_invariant(
            is_usable == new_run.is_none(),
            Invariant::SharedRefresh,
            "a call must join a refresh exactly if its headers predate that refresh's end",
        );
        if let Some(run_id) = new_run {
            let refresh = session.refreshes.len();
            session.refreshes.push(Refresh {
                page,
                run_id,
                deadline: self.calls[id.call].core.get_deadline(),
                initial_token: session.token,
                waiting_commands: vec![id],
                end: None,
            });
            let is_slow = self.rng.next_bool(self.scenario.fault_rates.slow_callback);
            self.schedule_within(
                if is_slow { 60_000 } else { 200 },
                Event::RefreshEnded { refresh },
            );
        } else if let Some(refresh) = latest {
            self.checker.statistics.count_event("refresh joined");
            match refresh.end {
                Some(end) => self.schedule_within(1, Event::CommandCompleted(id, end.to_event())),
                None => refresh.waiting_commands.push(id),
            }
        }
    }

    pub fn end_refresh(&mut self, index: usize) {
        let has_thrown = self.rng.next_bool(self.scenario.fault_rates.failed_callback);
        let session = &mut self.session;
        let token = (!has_thrown).then(|| session.issue_token(session.token.user));
        let end = RefreshEnd { ordinal: session.ended_count, token };
        session.ended_count += 1;
        let refresh = &mut session.refreshes[index];
        refresh.end = Some(end);
        let (tab, page_id) = refresh.page;
        if self.tabs[tab].page_id == page_id {
            self.tabs[tab].shared.borrow_mut().refresh_runs.end_run(0.0, refresh.run_id);
        }
        for id in std::mem::take(&mut refresh.waiting_commands) {
            self.complete_command(id, &end.to_event());
        }
    }
}
