//! One folder of a bucket. `object_store` cannot list or delete old versions, so those two
//! requests are made here, with its signer.

use std::future::Future;
use std::iter;
use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, TryStreamExt, stream};
use hyper::{Method, Request, Response, StatusCode};
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsAuthorizer, Checksum};
use object_store::client::HttpRequestBody;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, PutMode, RetryConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tokio::runtime::{Builder, Runtime};

use super::AT_ONCE;
use super::credentials::{Credentials, Source};
use super::transport::Transport;
use crate::api::Proof;
use crate::charter::{BucketUrl, Location};
use crate::client::Client;
use crate::error::{Error, Result};

/// What S3 wants escaped in a path. That will do for a query too.
const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');

#[derive(Clone)]
pub(super) struct Bucket {
    pub folder: Arc<BucketUrl>,
    location: Arc<Location>,
    s3: AmazonS3,
    transport: Transport,
}

/// One version of an object, or a marker that hides those before it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Version {
    /// Its name within the folder.
    pub key: String,
    pub version_id: Option<String>,
    #[serde(skip)]
    pub is_marker: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    #[serde(default)]
    version: Vec<Version>,
    #[serde(default)]
    delete_marker: Vec<Version>,
    is_truncated: bool,
    next_key_marker: Option<String>,
    next_version_id_marker: Option<String>,
}

impl Bucket {
    pub fn open(location: &Location, folder: BucketUrl, credentials: &Credentials) -> Result<Self> {
        let url = location.endpoint.parse().map_err(Error::usage)?;
        let client = Client { url, ca_file: credentials.ca_file.clone(), proof: Proof::None };
        let builder = AmazonS3Builder::new()
            .with_endpoint(&location.endpoint)
            .with_region(&location.region)
            .with_bucket_name(folder.bucket())
            // Object Lock takes nothing that comes without a checksum.
            .with_checksum_algorithm(Checksum::SHA256)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let (builder, metadata) = match &credentials.source {
            Source::Key { id, secret, token } => {
                let keyed = builder.with_access_key_id(&**id).with_secret_access_key(&**secret);
                (token.iter().fold(keyed, |builder, token| builder.with_token(&**token)), None)
            }
            Source::Metadata(address) => {
                (builder.with_metadata_endpoint(format!("http://{address}")), Some(*address))
            }
        };
        let transport = Transport::new(client, metadata);
        let s3 = builder.with_http_connector(transport.clone()).build().map_err(Error::failed)?;
        Ok(Self { folder: folder.into(), location: location.clone().into(), s3, transport })
    }

    /// Writes an object. With [`PutMode::Create`], one that is already there stays as it is.
    pub async fn put(&self, name: &str, bytes: Vec<u8>, mode: PutMode) -> Result<()> {
        match self.s3.put_opts(&self.path(name), bytes.into(), mode.into()).await {
            Ok(_) | Err(object_store::Error::AlreadyExists { .. }) => Ok(()),
            Err(error) => Err(self.fault("write to", cause(&error))),
        }
    }

    /// Reads an object, or one version of it, unless the store says that it has none.
    pub async fn get(&self, name: &str, version: Option<String>) -> Result<Option<Vec<u8>>> {
        let (path, options) = (self.path(name), GetOptions { version, ..GetOptions::default() });
        let read = async { self.s3.get_opts(&path, options).await?.bytes().await };
        match read.await.map_err(|error| cause(&error)) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(cause) if cause == "NoSuchKey" => Ok(None),
            Err(cause) => Err(self.fault("read from", cause)),
        }
    }

    /// The versions of the objects whose names start with `prefix`, as far as they are `wanted`.
    pub async fn versions(
        &self,
        prefix: &str,
        mut wanted: impl FnMut(&Version) -> Result<bool>,
    ) -> Result<Vec<Version>> {
        let prefix = format!("{}{prefix}", self.folder.prefix());
        let (mut found, mut resume) = (Vec::new(), String::new());
        loop {
            let page = self.page(&prefix, &resume).await?;
            let markers =
                page.delete_marker.into_iter().map(|it| Version { is_marker: true, ..it });
            for mut version in page.version.into_iter().chain(markers) {
                if version.key.starts_with(&prefix) && !version.key.ends_with('/') {
                    version.key.drain(..self.folder.prefix().len());
                    found.extend(wanted(&version)?.then_some(version));
                }
            }
            let next = parameter("key-marker", page.next_key_marker.as_deref())
                + &parameter("version-id-marker", page.next_version_id_marker.as_deref());
            match page.is_truncated {
                false => return Ok(found),
                true if next == resume => return Err(self.fault("list", "its list has no end")),
                true => resume = next,
            }
        }
    }

    /// Removes one version for good. The inner error is the store's refusal of just this one.
    pub async fn delete(&self, Version { key, version_id, .. }: &Version) -> Result<Result<()>> {
        const WHY: &str = "Object Lock or the bucket's policy may forbid it; \
                           deleting takes s3:DeleteObject and s3:DeleteObjectVersion";

        let query = parameter("versionId", version_id.as_deref()).replacen('&', "?", 1);
        let target = format!("/{}{}{query}", self.folder.prefix(), escape(key));
        let fault = |cause| self.fault("delete from", cause);
        let answer = self.request(Method::DELETE, &target).await.map_err(fault)?;
        match answer.status() {
            status if status.is_success() || status == StatusCode::NOT_FOUND => Ok(Ok(())),
            status if status.is_client_error() => Ok(Err(fault(refusal(&answer)).hint(WHY))),
            _ => Err(fault(refusal(&answer))),
        }
    }

    async fn page(&self, prefix: &str, resume: &str) -> Result<Page> {
        let target = format!("?versions{}{resume}", parameter("prefix", Some(prefix)));
        let answer = self.request(Method::GET, &target).await;
        let answer = answer.map_err(|cause| self.fault("list", cause))?;
        match answer.status() {
            StatusCode::OK => quick_xml::de::from_reader(&answer.body()[..])
                .map_err(|_| self.fault("list", "its answer is no list of versions")),
            StatusCode::NOT_IMPLEMENTED => self.unversioned(prefix).await,
            _ => Err(self.fault("list", refusal(&answer))),
        }
    }

    /// For a store that has never heard of versions.
    async fn unversioned(&self, prefix: &str) -> Result<Page> {
        let objects = self.s3.list(Some(&prefix.into())).map_ok(|object| Version {
            key: object.location.into(),
            version_id: None,
            is_marker: false,
        });
        Ok(Page {
            version: objects.try_collect().await.map_err(|it| self.fault("list", cause(&it)))?,
            delete_marker: Vec::new(),
            is_truncated: false,
            next_key_marker: None,
            next_version_id_marker: None,
        })
    }

    async fn request(&self, method: Method, target: &str) -> Result<Response<Vec<u8>>, String> {
        let Location { endpoint, region, .. } = &*self.location;
        let uri = format!("{endpoint}/{}{target}", self.folder.bucket());
        let request = Request::builder().method(method).uri(uri).body(HttpRequestBody::empty());
        let mut request = request.map_err(|error| error.to_string())?;
        let credential = self.s3.credentials().get_credential().await;
        credential
            .and_then(|it| AwsAuthorizer::new(&it, "s3", region).try_authorize(&mut request, None))
            .map_err(|error| cause(&error))?;
        self.transport.exchange(request).await.map_err(|error| error.message)
    }

    fn path(&self, name: &str) -> Path {
        format!("{}{name}", self.folder.prefix()).into()
    }

    fn fault(&self, verb: &str, cause: impl AsRef<str>) -> Error {
        let (bucket, cause) = (self.folder.bucket(), cause.as_ref());
        Error::failed(format!("cannot {verb} bucket {bucket}: {cause}")).hint(format!(
            "check that {} is up and has the bucket, and the AUDIT_VAULT_S3_* settings",
            self.location.endpoint
        ))
    }
}

/// Runs requests while the calling thread waits. It is never dropped, since a server's threads
/// may not wait for that.
pub(super) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();

    let build = || Ok(Builder::new_multi_thread().worker_threads(2).enable_all().build()?);
    RUNTIME.get_or_init(build).as_ref().map_err(Error::clone)
}

pub(super) fn wait<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    runtime()?.block_on(request)
}

/// Makes several requests at once, and stops at the first that fails.
pub(super) fn wait_for_all<T>(
    requests: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    wait(stream::iter(requests).buffered(AT_ONCE).try_collect())
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn parameter(name: &str, value: Option<&str>) -> String {
    let value = value.filter(|value| !value.is_empty());
    value.map(|value| format!("&{name}={}", escape(value))).unwrap_or_default()
}

/// What went wrong, in words that are fit for the trail. A store's own may quote our credentials.
fn cause(error: &object_store::Error) -> String {
    let mut causes = iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    let ours = causes.find_map(|cause| Some(cause.downcast_ref::<Error>()?.message.clone()));
    ours.or_else(|| code(&error.to_string())).unwrap_or("it does not answer as S3 does".into())
}

fn refusal(answer: &Response<Vec<u8>>) -> String {
    code(&String::from_utf8_lossy(answer.body())).unwrap_or_else(|| answer.status().to_string())
}

/// The name of an S3 error.
fn code(xml: &str) -> Option<String> {
    let (_, rest) = xml.split_once("<Code>")?;
    Some(rest.chars().take_while(char::is_ascii_alphanumeric).take(64).collect())
}
