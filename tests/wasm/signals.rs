//! The abort signal of each request.

use steadfetch::wasm::call::platform::create_request_signal;
use wasm_bindgen::JsCast;
use wasm_bindgen_test::wasm_bindgen_test;
use web_sys::{AbortController, AbortSignal};

use crate::fixture::run_without_method;

fn create_signal(cancellation: &AbortController) -> (AbortController, AbortSignal) {
    let pair = create_request_signal(cancellation.signal()).unwrap();
    (pair.get(0).unchecked_into(), pair.get(1).unchecked_into())
}

#[wasm_bindgen_test]
fn a_cancellation_aborts_every_request_of_its_call_synchronously_with_its_reason() {
    let cancellation = AbortController::new().unwrap();
    let signals = [(); 2].map(|()| create_signal(&cancellation).1);
    assert!(signals.iter().all(|signal| !signal.aborted()));
    cancellation.abort_with_reason(&"cancelled".into());
    assert!(signals.iter().all(|signal| signal.reason() == "cancelled"));
    assert!(create_signal(&cancellation).1.aborted());
}

#[wasm_bindgen_test]
fn a_controller_aborts_its_own_request_and_no_other() {
    let cancellation = AbortController::new().unwrap();
    let [(controller, signal), (_, other_signal)] = [(); 2].map(|()| create_signal(&cancellation));
    controller.abort();
    assert_eq!((signal.aborted(), other_signal.aborted()), (true, false));
    assert!(!cancellation.signal().aborted());
}

#[wasm_bindgen_test]
fn without_abort_signal_any_the_signal_is_the_controllers_own() {
    let (cancellation, mut pair) = (AbortController::new().unwrap(), None);
    run_without_method("AbortSignal", "any", &mut || pair = Some(create_signal(&cancellation)));
    let (controller, signal) = pair.unwrap();
    assert_eq!(signal, controller.signal());
}
