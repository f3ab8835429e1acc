//! The platform services that a call uses: abort signals, timers and randomness.

use std::cell::RefCell;

use gloo_timers::callback::Timeout;
use js_sys::Array;
use wasm_bindgen::prelude::*;
use web_sys::{AbortController, AbortSignal};

use crate::call::protocol::CallId;
use crate::http::time::{Millis, max, min};
use crate::wasm::buffer::wire_export;
use crate::wire::{Text, apply};

/// `setTimeout` fires immediately for any longer delay.
const MAX_TIMER_DELAY: Millis = i32::MAX as Millis;

#[wasm_bindgen]
extern "C" {
    // web-sys binds this without `catch`, and Safari has it only from 17.4.
    #[wasm_bindgen(js_namespace = AbortSignal, js_name = any, catch)]
    fn combine_signals(signals: Array) -> Result<AbortSignal, JsValue>;

    // `Array::of2` borrows its arguments, and dropping each would be one more boundary crossing.
    #[wasm_bindgen(js_namespace = Array, js_name = of)]
    fn create_pair(first: JsValue, second: JsValue) -> Array;

    /// The host's receiver of timer events. It only queues them.
    #[wasm_bindgen(typescript_type = "{ handleTimer(call: number, dueTime: number): void }")]
    pub type TimerListener;

    #[wasm_bindgen(method, js_name = handleTimer)]
    fn handle_timer(this: &TimerListener, call: CallId, due_time: Millis);
}

thread_local! {
    static TIMER_LISTENER: RefCell<Option<TimerListener>> = const { RefCell::new(None) };
}

/// Sets the receiver of every call's timer events.
#[wasm_bindgen(js_name = setTimerListener)]
pub fn set_timer_listener(listener: TimerListener) {
    TIMER_LISTENER.set(Some(listener));
}

/// Starts a timer for `call`, which fires at `due_time` or, if that is too distant, earlier.
pub(super) fn start_timer(call: CallId, due_time: Millis, now: Millis) -> Timeout {
    let due_time = min(due_time, now + MAX_TIMER_DELAY);
    Timeout::new(max(due_time - now, 0.0).ceil() as u32, move || {
        TIMER_LISTENER.with_borrow(|listener| {
            if let Some(listener) = listener {
                listener.handle_timer(call, due_time);
            }
        });
    })
}

/// Returns `[controller, signal]` for one request. The signal aborts with the controller, or with
/// the call's `cancellation`.
#[wasm_bindgen(js_name = createRequestSignal)]
pub fn create_request_signal(cancellation: AbortSignal) -> Option<Array> {
    let controller = AbortController::new().ok()?;
    // Without `AbortSignal.any`, the host aborts the controller when the call finishes.
    let signal = combine_signals(create_pair(cancellation.into(), controller.signal().into()))
        .unwrap_or_else(|_| controller.signal());
    Some(create_pair(controller.into(), signal.into()))
}

/// A version 4 UUID, unless the platform has no `crypto.getRandomValues`.
#[apply(wire_export!)]
pub fn generate_key() -> Option<Text> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok()?;
    let uuid = uuid::Builder::from_random_bytes(bytes).into_uuid();
    let mut text = [0; uuid::fmt::Hyphenated::LENGTH];
    uuid.hyphenated().encode_lower(&mut text);
    Some(Text::from_latin1(&text))
}
