//! The outbox's exports, and its send loop.
//!
//! The loop is a background task, so wasm-bindgen-futures drives it. It holds no borrow across a
//! call to its host, which calls the other exports.

use std::cell::RefCell;

use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;

use super::buffer::wire_export;
use crate::http::time::Millis;
use crate::outbox::{
    Entry, EntryState, Plan, Sender, Sequence, SharedState, TaskReport, TransactionEnvironment,
};
use crate::wire::apply;

thread_local! {
    /// Indexed by queue id.
    static SENDERS: RefCell<Vec<Sender>> = const { RefCell::new(Vec::new()) };
}

#[inline(always)]
fn with_sender<T: Default>(queue_id: u32, action: impl FnOnce(&mut Sender) -> T) -> T {
    SENDERS.with_borrow_mut(|senders| get_sender(senders, queue_id).map(action).unwrap_or_default())
}

#[inline(never)]
fn get_sender(senders: &mut Vec<Sender>, queue_id: u32) -> Option<&mut Sender> {
    crate::outbox::get_or_extend(senders, queue_id)
}

#[wasm_bindgen]
extern "C" {
    /// The I/O of one queue: `SendLoopHost` in js/wasm/outbox.ts. Its promises never reject.
    pub type SendLoopHost;

    /// Calls [`plan_transaction`] in a transaction. Resolves with true if that has committed.
    #[wasm_bindgen(method, js_name = runTransaction)]
    async fn run_transaction(this: &SendLoopHost) -> JsValue;

    /// Starts the tasks of the plan that has committed. Each ends with [`report_task`].
    #[wasm_bindgen(method, js_name = startTasks)]
    fn start_tasks(this: &SendLoopHost);

    /// Resolves after `delay` ms or at the next event: with true to continue, or false to end.
    #[wasm_bindgen(method, js_name = waitForEvent)]
    async fn wait_for_event(this: &SendLoopHost, delay: Millis, has_tasks: bool) -> JsValue;
}

/// Sends the queue's entries until `host` ends the loop.
#[wasm_bindgen(js_name = startSendLoop)]
pub fn start_send_loop(queue_id: u32, host: SendLoopHost) {
    spawn_local(async move {
        loop {
            let is_committed = host.run_transaction().await == JsValue::TRUE;
            let (delay, has_tasks) = with_sender(queue_id, |sender| {
                (sender.end_transaction(is_committed), sender.has_tasks())
            });
            if is_committed {
                host.start_tasks();
            }
            if host.wait_for_event(delay, has_tasks).await != JsValue::TRUE {
                break;
            }
        }
        with_sender(queue_id, |sender| *sender = Sender::default());
    });
}

/// Updates the sender's copy of an entry.
#[apply(wire_export!)]
fn put_entry(queue_id: u32, entry: Entry) {
    with_sender(queue_id, |sender| sender.put_entry(entry));
}

/// Discards the sender's copy of the entries.
#[apply(wire_export!)]
fn clear_entries(queue_id: u32) {
    with_sender(queue_id, Sender::clear_entries);
}

/// Decides what the open transaction stores.
#[apply(wire_export!)]
fn plan_transaction(
    queue_id: u32,
    stored: SharedState,
    environment: TransactionEnvironment,
) -> Plan {
    with_sender(queue_id, |sender| sender.plan_transaction(stored, &environment))
}

/// Accepts the report of a task that has ended.
#[apply(wire_export!)]
fn report_task(queue_id: u32, sequence: Sequence, report: TaskReport, random: f64) {
    with_sender(queue_id, |sender| sender.report_task(sequence, report, random));
}

/// The state of an entry after `retryEntry`.
#[apply(wire_export!)]
fn get_retry_state(state: EntryState) -> EntryState {
    let mut state = state;
    state.prepare_retry();
    state
}
