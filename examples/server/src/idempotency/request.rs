//! Extractors for a keyed write and for a resolve request.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, OriginalUri, Request};
use axum::http::request::Parts;
use axum::http::{HeaderName, header};
use futures_util::StreamExt;
use steadfetch::server::{self, ResolveQuery};

use super::key::{KEY_HEADER, ScopedKey};
use crate::problem::Problem;
use crate::user::User;

/// The request header in which the client declares the user that it expects.
pub const SCOPE_HEADER: HeaderName = HeaderName::from_static(server::SCOPE_HEADER);

const DEFAULT_BODY_LIMIT: BodyLimit = BodyLimit(16 * 1024);

/// A request extension that sets the maximum body size of a route, in bytes.
#[derive(Clone, Copy)]
pub struct BodyLimit(pub usize);

/// A write with a valid scope and key, and its buffered body.
pub struct KeyedRequest {
    /// The key and its owner.
    pub key: ScopedKey,
    /// Identifies the method, the URL and the canonical body.
    pub fingerprint: String,
    /// The `Content-Type` if the body is multipart. Every other body is treated as JSON.
    pub multipart_type: Option<String>,
    /// The body.
    pub body: Bytes,
}

impl<S: Sync> FromRequest<S> for KeyedRequest {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let (user, parts, body) = read_request(request).await?;
        let key = ScopedKey::from_header(user, get_header(&parts, KEY_HEADER).as_deref())?;
        let multipart_type = get_header(&parts, header::CONTENT_TYPE)
            .filter(|value| value.to_ascii_lowercase().starts_with("multipart/"));
        let content_type = multipart_type.as_deref().or(Some("application/json"));
        let uri = parts.extensions.get::<OriginalUri>().map_or(&parts.uri, |uri| &uri.0);
        let target = uri.path_and_query().map_or("/", |target| target.as_str());
        let fingerprint =
            server::compute_fingerprint(parts.method.as_str(), target, content_type, &body)?;
        Ok(Self { key, fingerprint, multipart_type, body })
    }
}

/// A `{ key, ageMs }` request with a valid scope.
pub struct ResolveRequest {
    /// The key and its owner.
    pub key: ScopedKey,
    /// The parsed body.
    pub query: ResolveQuery,
}

impl<S: Sync> FromRequest<S> for ResolveRequest {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let (user, _, body) = read_request(request).await?;
        let query = ResolveQuery::from_json(&body)?;
        Ok(Self { key: ScopedKey::from_header(user, Some(&query.key))?, query })
    }
}

/// Authenticates the request, checks its declared scope, and buffers its body.
async fn read_request(request: Request) -> Result<(User, Parts, Bytes), Problem> {
    let (mut parts, body) = request.into_parts();
    let user = User::from_request_parts(&mut parts, &()).await?;
    server::check_scope(Some(user.as_str()), get_header(&parts, SCOPE_HEADER).as_deref())?;

    let BodyLimit(max_bytes) = parts.extensions.get().copied().unwrap_or(DEFAULT_BODY_LIMIT);
    let (mut chunks, mut buffer) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| server::Problem::BodyIncomplete)?;
        if buffer.len() + chunk.len() > max_bytes {
            return Err(server::Problem::BodyTooLarge(max_bytes as u64).into());
        }
        buffer.extend_from_slice(&chunk);
    }
    Ok((user, parts, buffer.into()))
}

/// Returns the values of the header `name` joined by commas, as the Fetch API does.
fn get_header(parts: &Parts, name: HeaderName) -> Option<String> {
    let values = parts.headers.get_all(name).iter();
    let values: Vec<_> = values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
    (!values.is_empty()).then(|| values.join(", "))
}
