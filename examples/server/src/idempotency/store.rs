//! The `idempotency_records` table. Each write is one atomic statement, the same on both databases:
//! an insert if the key is absent, or a compare-and-swap on `version`.

use sqlx::{AnyConnection, Row};
use steadfetch::server::Record;

use crate::database::get_timestamp;

pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS idempotency_records (
        user_id    TEXT   NOT NULL,
        key        TEXT   NOT NULL,
        version    TEXT   NOT NULL,
        record     TEXT   NOT NULL,
        expires_at BIGINT NOT NULL,
        operation  TEXT   NOT NULL,
        input      TEXT   NOT NULL,
        body       TEXT   NOT NULL,
        PRIMARY KEY (user_id, key)
    );
    CREATE INDEX IF NOT EXISTS idempotency_records_expiry ON idempotency_records (expires_at);
";

/// The primary key: the user id and the idempotency key.
pub type RowId<'a> = (&'a str, &'a str);

/// The columns of one key.
#[derive(Clone)]
pub struct KeyRow {
    pub record: Record,
    /// The name of the operation that reserved the key.
    pub operation: String,
    /// The JSON input of an unfinished operation with external effects, or an empty string.
    pub input: String,
    /// The body of the stored response, or an empty string.
    pub body: String,
}

impl KeyRow {
    pub fn from_record(record: Record) -> Self {
        Self { record, operation: String::new(), input: String::new(), body: String::new() }
    }
}

/// Writes `row` if the key's record is still `expected`, where `None` means absent. Returns false
/// on a conflict.
pub async fn compare_and_swap(
    connection: &mut AnyConnection,
    (user_id, key): RowId<'_>,
    expected: Option<&Record>,
    row: &KeyRow,
) -> sqlx::Result<bool> {
    let statement = match expected {
        None => {
            "INSERT INTO idempotency_records
                 (user_id, key, version, record, expires_at, operation, input, body)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING"
        }
        Some(_) => {
            "UPDATE idempotency_records
             SET version = $3, record = $4, expires_at = $5, operation = $6, input = $7, body = $8
             WHERE user_id = $1 AND key = $2 AND version = $9"
        }
    };
    let mut query = sqlx::query(statement)
        .bind(user_id)
        .bind(key)
        .bind(row.record.get_version())
        .bind(row.record.to_json())
        .bind(row.record.expires_at.cast_signed())
        .bind(&row.operation)
        .bind(&row.input)
        .bind(&row.body);
    if let Some(expected) = expected {
        query = query.bind(expected.get_version());
    }
    Ok(query.execute(connection).await?.rows_affected() == 1)
}

/// Deletes the key if its record is still `expected`.
pub async fn compare_and_delete(
    connection: &mut AnyConnection,
    (user_id, key): RowId<'_>,
    expected: &Record,
) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM idempotency_records WHERE user_id = $1 AND key = $2 AND version = $3")
        .bind(user_id)
        .bind(key)
        .bind(expected.get_version())
        .execute(connection)
        .await?;
    Ok(())
}

pub async fn find_row(
    connection: &mut AnyConnection,
    (user_id, key): RowId<'_>,
) -> sqlx::Result<Option<KeyRow>> {
    let query = sqlx::query(
        "SELECT record, operation, input, body FROM idempotency_records
         WHERE user_id = $1 AND key = $2",
    );
    let Some(row) = query.bind(user_id).bind(key).fetch_optional(connection).await? else {
        return Ok(None);
    };
    let record = Record::from_json(&row.try_get::<String, _>("record")?)
        .map_err(|_| sqlx::Error::Decode("`record` is corrupt or has a newer format".into()))?;
    Ok(Some(KeyRow {
        record,
        operation: row.try_get("operation")?,
        input: row.try_get("input")?,
        body: row.try_get("body")?,
    }))
}

/// Deletes up to `limit` expired keys. A key with an `input` is retained: another service may have
/// applied its request, and the row is the only local record of that.
pub async fn delete_expired_rows(connection: &mut AnyConnection, limit: i64) -> sqlx::Result<u64> {
    // The outer condition excludes a key that is reserved again while this statement waits for it.
    let result = sqlx::query(
        "DELETE FROM idempotency_records WHERE expires_at <= $1 AND (user_id, key) IN (
             SELECT user_id, key FROM idempotency_records
             WHERE expires_at <= $1 AND input = '' LIMIT $2)",
    )
    .bind(get_timestamp())
    .bind(limit)
    .execute(connection)
    .await?;
    Ok(result.rows_affected())
}
