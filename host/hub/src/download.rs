//! Downloads one file into the standard cache.
//!
//! Like Hugging Face's Python client, it asks for a file's commit and hash with `HEAD`. The hf-hub
//! crate would bring a whole Xet client along for this.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, RANGE};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder, StatusCode};

use crate::cache::Repo;
use crate::is_hub_name;
use crate::settings::Settings;

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, Cause>;

const SILENCE_TIMEOUT: Duration = Duration::from_secs(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long the hub may take to say whether a cached revision is still current.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_times(5);
const MAX_REDIRECTS: usize = 10;
const BAR: &str = "{msg} [{wide_bar}] {bytes}/{total_bytes} {bytes_per_sec} ({eta})";

/// The commit that the revision stands for now. The hub says so even if it has no file `name`.
pub(crate) async fn current_commit(settings: &Settings, repo: &Repo, name: &str) -> Result<String> {
    let request = head(settings, repo, &repo.revision, name)?;
    let answer = request.timeout(REFRESH_TIMEOUT).send().await?;
    Ok(header(answer.headers(), "x-repo-commit")?.to_owned())
}

/// Downloads a file of `revision`, and tries again if the network or the hub fails. It gives the
/// file's commit and its path.
pub(crate) async fn download(
    settings: &Settings,
    repo: &Repo,
    revision: &str,
    name: &str,
) -> Result<(String, PathBuf)> {
    let attempt = || download_once(settings, repo, revision, name);
    attempt.retry(RETRIES).when(is_transient).await
}

fn is_transient(cause: &Cause) -> bool {
    cause
        .downcast_ref()
        .is_some_and(|error: &reqwest::Error| match error.status() {
            Some(StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT) => true,
            Some(status) => status.is_server_error(),
            None => !error.is_builder() && !error.is_redirect(),
        })
}

fn head(settings: &Settings, repo: &Repo, revision: &str, name: &str) -> Result<RequestBuilder> {
    // A redirect to another host leads to storage, which knows neither commit nor hash.
    let on_this_host = Policy::custom(|attempt| {
        let visited = attempt.previous();
        if visited.len() < MAX_REDIRECTS && attempt.url().origin() == visited[0].origin() {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    Ok(client(settings, on_this_host)?.head(url(settings, repo, revision, name)))
}

fn url(settings: &Settings, repo: &Repo, revision: &str, name: &str) -> String {
    let revision = revision.replace('/', "%2F");
    format!(
        "{}/{}/resolve/{revision}/{name}",
        settings.endpoint, repo.id
    )
}

async fn download_once(
    settings: &Settings,
    repo: &Repo,
    revision: &str,
    name: &str,
) -> Result<(String, PathBuf)> {
    let head = head(settings, repo, revision, name)?
        .send()
        .await?
        .error_for_status()?;
    let commit = header(head.headers(), "x-repo-commit")?;
    let hash =
        header(head.headers(), "x-linked-etag").or_else(|_| header(head.headers(), "etag"))?;

    let blob = repo.blob(hash);
    let pointer = repo.pointer(commit, name);
    for folder in [&blob, &pointer]
        .into_iter()
        .filter_map(|path| path.parent())
    {
        fs::create_dir_all(folder)?;
    }
    let lock = File::create(blob.with_added_extension("lock"))?;
    let _lock = tokio::task::spawn_blocking(|| lock.lock().map(|()| lock)).await??;
    if !pointer.exists() {
        if !blob.exists() {
            fetch(settings, &url(settings, repo, commit, name), name, &blob).await?;
        }
        link(&blob, &pointer, name)?;
    }
    repo.set_commit(commit)?;
    Ok((commit.to_owned(), pointer))
}

fn client(settings: &Settings, redirects: Policy) -> Result<Client> {
    let mut headers = HeaderMap::new();
    if let Some(token) = settings.token() {
        // reqwest drops this header when it follows a redirect to another host.
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))?;
        bearer.set_sensitive(true);
        headers.insert(AUTHORIZATION, bearer);
    }
    let builder = Client::builder()
        .user_agent(concat!("toolsift/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers)
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .redirect(redirects);
    Ok(builder.build()?)
}

/// A header whose value becomes a file's name.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str> {
    let value = headers.get(name).and_then(|value| value.to_str().ok());
    let value = value.map(|value| value.trim_start_matches("W/").trim_matches('"'));
    Ok(value
        .filter(|value| is_hub_name(value))
        .ok_or(format!("the hub's answer has no usable `{name}` header"))?)
}

/// Goes on from where an interrupted download stopped.
async fn fetch(settings: &Settings, url: &str, name: &str, blob: &Path) -> Result<()> {
    let partial = blob.with_added_extension("partial");
    // The last byte is fetched again, since a range that starts at a file's end is an error.
    let mut start = fs::metadata(&partial).map_or(0, |file| file.len().saturating_sub(1));
    let mut request = client(settings, Policy::limited(MAX_REDIRECTS))?.get(url);
    if start > 0 {
        request = request.header(RANGE, format!("bytes={start}-"));
    }
    let mut response = request.send().await?.error_for_status()?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        start = 0;
    }
    File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(&partial)?
        .set_len(start)?;
    let mut file = File::options().append(true).open(&partial)?;

    let bar = match response.content_length() {
        Some(length) if settings.progress => ProgressBar::new(start + length),
        _ => ProgressBar::hidden(),
    };
    let bar = bar
        .with_style(ProgressStyle::with_template(BAR)?)
        .with_message(name.to_owned());
    bar.set_position(start);
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        bar.inc(chunk.len() as u64);
    }
    bar.finish_and_clear();
    file.sync_all()?;
    Ok(fs::rename(partial, blob)?)
}

/// A relative link, so that the cache can be moved.
#[cfg(unix)]
fn link(blob: &Path, pointer: &Path, name: &str) -> std::io::Result<()> {
    let to_repo = "../".repeat(2 + name.matches('/').count());
    let target = Path::new(&to_repo)
        .join("blobs")
        .join(blob.file_name().unwrap_or_default());
    std::os::unix::fs::symlink(target, pointer)
}

#[cfg(not(unix))]
fn link(blob: &Path, pointer: &Path, _name: &str) -> std::io::Result<()> {
    fs::hard_link(blob, pointer)
}
