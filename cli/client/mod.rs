//! The client of the hub's HTTP API.

mod config;
mod events;

use std::{net::IpAddr, time::Duration};

pub use config::{Args, login_file};
pub use events::Event;
use reqwest::{
    Certificate, Method, RequestBuilder, Response, StatusCode, Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
    redirect,
};
use serde::{Serialize, de::DeserializeOwned};
use vitals_common::api::{ClientConfig, ErrorBody, Page};

use crate::error::{Error, Result, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest silence within an answer. A long answer that keeps coming may take any time.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE_SIZE: usize = 2_000;

pub struct Client {
    http: reqwest::Client,
    server: Url,
}

/// A request being put together.
pub struct Request<'a> {
    client: &'a Client,
    builder: RequestBuilder,
}

impl Client {
    pub fn new(config: &ClientConfig) -> Result<Self> {
        let server = Url::parse(config.server.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                Error::Usage(format!(
                    "the server `{}` is not a URL such as https://vitals.example.com",
                    config.server
                ))
            })?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", config.token.trim()))
            .map_err(|_| Error::usage("the token holds a character that no token has"))?;
        bearer.set_sensitive(true);
        let mut builder = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .user_agent(concat!("vitals/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        if is_loopback(&server) {
            builder = builder.no_proxy();
        }
        if server.scheme() == "http" {
            // Reading the system's certificates takes longer than the request.
            builder = builder.tls_certs_only([]);
        } else if let Some(pem) = &config.ca {
            let certificates = Certificate::from_pem_bundle(pem.as_bytes())
                .ok()
                .filter(|certificates| !certificates.is_empty())
                .ok_or_else(|| Error::usage("the server's CA holds no PEM certificate"))?;
            builder = builder.tls_certs_merge(certificates);
        }
        let http = builder
            .build()
            .map_err(|error| Error::Usage(format!("cannot set up TLS: {}", root_cause(&error))))?;
        Ok(Self { http, server })
    }

    /// The API's URL, with no slash at its end.
    pub fn server(&self) -> &str {
        self.server.as_str().trim_end_matches('/')
    }

    /// `path` holds the segments after `/api/v1`. Each is escaped.
    pub fn get(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::POST, path)
    }

    pub fn delete(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::DELETE, path)
    }

    /// Every item of a paged list.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut next = String::new();
        loop {
            let request = self.get(path).queries(query).query("limit", PAGE_SIZE);
            let page: Page<T> = request.query("continue", next).fetch().await?;
            items.extend(page.items);
            match page.r#continue {
                Some(token) if !token.is_empty() => next = token,
                _ => return Ok(items),
            }
        }
    }

    /// For an error in sending a request, or in reading its answer.
    pub fn unreachable(&self, error: &reqwest::Error) -> Error {
        let (server, cause) = (self.server(), root_cause(error));
        Error::Unreachable(format!("cannot reach the hub at {server}: {cause}"))
    }

    fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        let mut url = self.server.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        Request {
            client: self,
            builder: self.http.request(method, url),
        }
    }

    async fn refusal(&self, response: Response) -> Error {
        let status = response.status();
        let body = response.json::<ErrorBody>().await.ok();
        let passing = status.is_server_error()
            || matches!(
                status,
                StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT
            );
        match (body.map(|body| body.error.message), status.as_u16()) {
            (Some(message), _) if passing => {
                Error::Unreachable(format!("the hub cannot answer now: {message}"))
            }
            (Some(message), 400 | 404 | 413 | 422) => Error::Usage(message),
            (Some(message), _) => Error::Refused(format!("the hub refuses: {message}")),
            (None, _) if passing => {
                Error::Unreachable(format!("{} answers {status}", self.server()))
            }
            (None, _) => Error::Refused(format!(
                "{} answers {status}, and not as a hub's API does",
                self.server()
            )),
        }
    }
}

impl Request<'_> {
    /// Adds a parameter, unless its value is empty.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        let value = value.to_string();
        if !value.is_empty() {
            self.builder = self.builder.query(&[(name, value)]);
        }
        self
    }

    pub fn queries(self, parameters: &[(&str, &str)]) -> Self {
        let parameters = parameters.iter();
        parameters.fold(self, |request, (name, value)| request.query(name, value))
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.builder = self.builder.header(name, value.to_string());
        self
    }

    pub fn json(mut self, body: &impl Serialize) -> Self {
        self.builder = self.builder.json(body);
        self
    }

    /// The answer, if it is a success, with its body still to be read.
    pub async fn send(self) -> Result<Response> {
        match self.builder.send().await {
            Ok(response) if response.status().is_success() => Ok(response),
            Ok(response) => Err(self.client.refusal(response).await),
            Err(error) => Err(self.client.unreachable(&error)),
        }
    }

    pub async fn fetch<T: DeserializeOwned>(self) -> Result<T> {
        let client = self.client;
        let body = self.send().await?.bytes().await;
        let body = body.map_err(|error| client.unreachable(&error))?;
        serde_json::from_slice(&body).map_err(|error| {
            let server = client.server();
            Error::Refused(format!("{server} does not answer as a hub does: {error}"))
        })
    }
}

fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(|host| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    })
}
