//! Whether the API server can call the webhooks that an object configures.

use serde_json::Value;

use super::{
    endpoints::is_served,
    facts::{Gap, Lookup, Scope, Source, only},
    read::{self, brief, items, str_of},
};
use crate::evidence::{
    certificate::Validity,
    serving::{Bundle, Obstacle, OnFailure, WebhookFault},
};

const BUNDLES_REPORTED: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    name: String,
    on_failure: OnFailure,
    /// The namespace, the name and the port. `None` where it has a URL.
    service: Option<(String, String, i64)>,
    /// `None` where it has no bundle.
    bundle: Option<Option<Validity>>,
}

pub(super) fn of_configuration(object: &Value) -> Vec<Webhook> {
    let webhooks = items(&object["webhooks"]).iter().map(|webhook| {
        let on_failure = match str_of(&webhook["failurePolicy"]) {
            "Ignore" => OnFailure::Ignore,
            _ => OnFailure::Refuse,
        };
        Webhook::new(
            brief(&webhook["name"]),
            on_failure,
            &webhook["clientConfig"],
        )
    });
    webhooks.collect()
}

pub(super) fn of_crd(crd: &Value) -> Vec<Webhook> {
    let conversion = &crd["spec"]["conversion"];
    let client = &conversion["webhook"]["clientConfig"];
    let webhook = || Webhook::new(String::new(), OnFailure::FailConversion, client);
    Vec::from_iter((conversion["strategy"] == "Webhook").then(webhook))
}

pub(super) fn bundle_of_api_service(object: &Value) -> Vec<Bundle> {
    let spec = &object["spec"];
    let validity = Validity::of_bundle(str_of(&spec["caBundle"]));
    let verified = validity.filter(|_| spec["insecureSkipTLSVerify"] != true);
    let webhook = String::new();
    Vec::from_iter(verified.map(|validity| Bundle { webhook, validity }))
}

/// Those that end first. Webhooks mostly share one.
pub(super) fn bundles(webhooks: &[Webhook]) -> Vec<Bundle> {
    let bundles = webhooks.iter().filter_map(|webhook| {
        Some(Bundle {
            webhook: webhook.name.clone(),
            validity: webhook.bundle??,
        })
    });
    let mut bundles: Vec<_> = bundles.collect();
    bundles.sort_by_key(|bundle| (bundle.validity.not_after, bundle.validity.not_before));
    bundles.dedup_by_key(|bundle| bundle.validity);
    bundles.truncate(BUNDLES_REPORTED);
    bundles
}

impl Webhook {
    fn new(name: String, on_failure: OnFailure, client: &Value) -> Self {
        let service = Some(&client["service"]).filter(|service| service.is_object());
        let bundle = Some(str_of(&client["caBundle"])).filter(|bundle| !bundle.is_empty());
        Self {
            name,
            on_failure,
            service: service.map(|service| {
                let port = read::whole(&service["port"]).unwrap_or(443);
                (brief(&service["namespace"]), brief(&service["name"]), port)
            }),
            bundle: bundle.map(Validity::of_bundle),
        }
    }

    /// With no bundle the API server trusts public CAs, which sign no Service's name.
    pub(super) fn distrust(&self) -> Option<Obstacle> {
        match self.bundle {
            None => self.service.as_ref().map(|_| Obstacle::NoBundle),
            Some(None) => Some(Obstacle::NoCertificate),
            Some(Some(_)) => None,
        }
    }

    pub(super) fn blockage(&self, lookup: &impl Lookup) -> Result<Option<Obstacle>, Gap> {
        let Some((namespace, name, port)) = &self.service else {
            return Ok(None);
        };
        let served = |port| is_served(lookup, (namespace, name), port);
        let services = match lookup.find(Scope::new(Source::Services, namespace, name)) {
            // Saved EndpointSlices tell something even without their Service.
            Err(Gap::Unseen) => {
                return served(None).map(|any| (!any).then_some(Obstacle::NoEndpoints));
            }
            services => services?,
        };
        let Some(service) = only!(Service in services).find(|service| service.name == *name) else {
            return Ok(Some(Obstacle::NoService));
        };
        Ok(
            match service.ports.iter().find(|(_, number)| number == port) {
                _ if service.is_external => None,
                None => Some(Obstacle::NoPort),
                Some((port, _)) => (!served(Some(port))?).then_some(Obstacle::NoEndpoints),
            },
        )
    }

    pub(super) fn fault(&self, obstacle: Obstacle) -> WebhookFault {
        let place = |(namespace, name, port): &(_, _, i64)| (format!("{namespace}/{name}"), *port);
        let (service, port) = self.service.as_ref().map(place).unwrap_or_default();
        WebhookFault {
            on_failure: self.on_failure,
            obstacle,
            webhook: self.name.clone(),
            service,
            port,
        }
    }
}
