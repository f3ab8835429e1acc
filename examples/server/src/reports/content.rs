//! Parses the body of `POST /api/reports`: a JSON object, or a multipart form with files.

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::idempotency::KeyedRequest;
use crate::problem::Problem;
use crate::validation::{parse_json, validate_text};

const MAX_PART_COUNT: usize = 100;
const ERROR_CODE: &str = "report_invalid";

/// The fields of a report, and a description of each attached file.
#[derive(Default, Serialize, Deserialize)]
pub struct ReportContent {
    fields: Map<String, Value>,
    files: Vec<FileMetadata>,
}

/// The example stores a file's hash in place of its contents.
#[derive(Serialize, Deserialize)]
struct FileMetadata {
    field: String,
    name: String,
    r#type: Option<String>,
    size: usize,
    sha256: String,
}

impl ReportContent {
    /// Parses and validates the body of `request`.
    pub async fn from_keyed_request(request: &KeyedRequest) -> Result<Self, Problem> {
        let content = if let Some(content_type) = &request.multipart_type {
            Self::parse_multipart(content_type, request.body.clone().into()).await?
        } else {
            let fields = parse_json(&request.body, ERROR_CODE, r#"{"title": "Broken pump"}"#)?;
            Self { fields, files: Vec::new() }
        };
        let title = content.fields.get("title").and_then(Value::as_str);
        validate_text("title", title.unwrap_or_default(), ERROR_CODE)?;
        Ok(content)
    }

    async fn parse_multipart(content_type: &str, body: Body) -> Result<Self, Problem> {
        let builder = Request::builder().header(CONTENT_TYPE, content_type);
        let mut buffered = builder.body(body).map_err(reject_form)?;
        // The route's limit was applied when the body was read.
        DefaultBodyLimit::disable().apply(&mut buffered);
        let mut multipart = Multipart::from_request(buffered, &()).await.map_err(reject_form)?;

        let mut content = Self::default();
        while let Some(part) = multipart.next_field().await.map_err(reject_form)? {
            if content.fields.len() + content.files.len() == MAX_PART_COUNT {
                return Err(reject_form(format!("it has more than {MAX_PART_COUNT} parts")));
            }
            let field = part.name().unwrap_or_default().to_owned();
            if let Some(name) = part.file_name().map(str::to_owned) {
                let r#type = part.content_type().map(str::to_owned);
                let bytes = part.bytes().await.map_err(reject_form)?;
                let sha256 = format!("{:x}", Sha256::digest(&bytes));
                // A file input with no selection submits an empty part with an empty file name.
                if !name.is_empty() || !bytes.is_empty() {
                    let size = bytes.len();
                    content.files.push(FileMetadata { field, name, r#type, size, sha256 });
                }
            } else if content.fields.contains_key(&field) {
                return Err(reject_form(format!("the text field `{field}` is repeated")));
            } else {
                content.fields.insert(field, part.text().await.map_err(reject_form)?.into());
            }
        }
        Ok(content)
    }
}

fn reject_form(cause: impl std::fmt::Display) -> Problem {
    Problem::bad_request(ERROR_CODE, format!("Invalid multipart body: {cause}."))
}
