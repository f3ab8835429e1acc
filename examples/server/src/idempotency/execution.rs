//! One request's run of an [`Operation`]: reserve the key, prepare the effect, commit it.

use steadfetch::server::{
    self, Claim, Completion, DEFAULT_RETENTION_MS, Effects, HandlerResult, Reservation,
};
use uuid::Uuid;

use super::migration::compute_legacy_fingerprint;
use super::store::{self, KeyRow, RowId};
use super::{Effect, Operation, REPLAYED_HEADER, ScopedKey, StoredResponse};
use crate::database::{Database, Transaction, get_timestamp};
use crate::deadline::{Deadline, Layer, to_millis};
use crate::problem::Problem;

pub struct Execution<O> {
    pub database: Database,
    pub operation: O,
    pub key: ScopedKey,
    pub fingerprint: String,
    pub deadline: Deadline,
}

enum ReserveResult {
    Acquired(Claim),
    Respond(Result<StoredResponse, Problem>),
}

impl<O: Operation> Execution<O> {
    pub async fn run_steps(&self, input: O::Input) -> Result<StoredResponse, Problem> {
        let input_json = serde_json::to_string(&input).map_err(Problem::from_internal_error)?;
        let reserve_key = |transaction| self.reserve_key(transaction, &input_json);
        let reservation = self.database.run_transaction(self.deadline, reserve_key).await;
        let claim = match reservation.map_err(Problem::into_store_failure)? {
            ReserveResult::Acquired(claim) => claim,
            ReserveResult::Respond(result) => return result,
        };

        let result = async {
            let effect = self.operation.prepare_effect(&self.key, input, self.deadline).await?;
            let commit_response = |transaction| self.commit_response(transaction, &claim, effect);
            self.database.run_transaction(self.deadline, commit_response).await?
        };
        let result = result.await;
        if result.is_err() {
            // This admits a retry immediately. If it also fails, the lease expires by itself.
            let end_lease = |transaction| self.end_lease(transaction, &claim, &input_json);
            let _ = self.database.run_transaction(self.deadline, end_lease).await;
        }
        result
    }

    async fn reserve_key(
        &self,
        mut transaction: Transaction,
        input_json: &str,
    ) -> sqlx::Result<ReserveResult> {
        let mut claim = self.create_claim();
        let mut expected = None;
        loop {
            let row = self.create_unfinished_row(claim.to_record(), input_json);
            let id = self.get_row_id();
            if store::compare_and_swap(&mut transaction, id, expected.as_ref(), &row).await? {
                break;
            }
            (claim, expected) = (self.create_claim(), None);
            let Some(existing) = store::find_row(&mut transaction, id).await? else { continue };
            let KeyRow { mut record, body, .. } = existing;
            if record.fingerprint == compute_legacy_fingerprint(O::NAME, input_json) {
                record.fingerprint.clone_from(&self.fingerprint);
            }
            match server::decide_reservation(&claim, &record, get_timestamp().cast_unsigned()) {
                Reservation::Acquired => break,
                Reservation::TakeOver(successor) => (claim, expected) = (successor, Some(record)),
                Reservation::Replay(head) => {
                    return Ok(ReserveResult::Respond(Ok(StoredResponse { head, body })));
                }
                Reservation::Reject(problem) => {
                    return Ok(ReserveResult::Respond(Err(problem.into())));
                }
            }
        }
        transaction.commit().await?;
        Ok(ReserveResult::Acquired(claim))
    }

    /// Commits the effect with its response if `claim` still holds the key, or else neither.
    async fn commit_response(
        &self,
        mut transaction: Transaction,
        claim: &Claim,
        effect: O::Effect,
    ) -> sqlx::Result<Result<StoredResponse, Problem>> {
        let mut response = effect.commit_effect(&mut transaction, &self.key).await?;
        let head = response.head.clone();
        let result = HandlerResult::Responded { head, is_body_too_large: false };
        let Completion::Store(record) = server::decide_completion(claim, result) else {
            let status = response.head.status;
            let cause = format!("`commit_effect` returned status {status}, which is never stored");
            return Ok(Err(Problem::from_internal_error(cause)));
        };

        let (id, reserved) = (self.get_row_id(), claim.to_record());
        let row = KeyRow { body: response.body.clone(), ..KeyRow::from_record(record) };
        if store::compare_and_swap(&mut transaction, id, Some(&reserved), &row).await? {
            transaction.commit().await?;
            response.head.headers.push((REPLAYED_HEADER.to_string(), "false".to_owned()));
            return Ok(Ok(response));
        }
        let current = store::find_row(&mut transaction, id).await?;
        transaction.rollback().await?;
        let head = server::decide_fenced_response(claim, current.as_ref().map(|row| &row.record));
        let body = current.map(|row| row.body).unwrap_or_default();
        Ok(head.map(|head| StoredResponse { head, body }).map_err(Problem::from))
    }

    /// After a failure, marks the key as interrupted, or frees it if there can be no effect.
    async fn end_lease(
        &self,
        mut transaction: Transaction,
        claim: &Claim,
        input_json: &str,
    ) -> sqlx::Result<()> {
        let (id, reserved) = (self.get_row_id(), claim.to_record());
        match server::decide_completion(claim, HandlerResult::Failed) {
            Completion::Store(record) | Completion::Interrupt(record) => {
                let row = self.create_unfinished_row(record, input_json);
                store::compare_and_swap(&mut transaction, id, Some(&reserved), &row).await?;
            }
            Completion::Release => {
                store::compare_and_delete(&mut transaction, id, &reserved).await?
            }
        }
        transaction.commit().await
    }

    /// Creates a claim whose lease ends just after the request's deadline.
    fn create_claim(&self) -> Claim {
        let (token, fingerprint) = (Uuid::new_v4().to_string(), self.fingerprint.clone());
        let now_ms = get_timestamp().cast_unsigned();
        let [timeout_ms, max_timeout_ms] =
            [self.deadline.get_remaining_time(), Layer::Api.get_max_timeout()]
                .map(|timeout| to_millis(timeout).cast_unsigned());
        let lease_ms = server::compute_lease_ms(O::EFFECTS, timeout_ms, max_timeout_ms);
        Claim::new(token, fingerprint, O::EFFECTS, now_ms, lease_ms, DEFAULT_RETENTION_MS)
    }

    fn create_unfinished_row(&self, record: server::Record, input_json: &str) -> KeyRow {
        let input = if O::EFFECTS == Effects::Transaction { "" } else { input_json };
        KeyRow { operation: O::NAME.into(), input: input.into(), ..KeyRow::from_record(record) }
    }

    fn get_row_id(&self) -> RowId<'_> {
        (self.key.get_user_id(), self.key.as_str())
    }
}
